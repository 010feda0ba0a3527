"""TensorImageUtils against NumPy, called from Python. The outer test copies this in as a test module."""

import numpy as np
import pytest
from PIL import Image

from pyjvm_torch import MemoryFormat, Tensor, jclass

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
YUV_420_888 = 35
FORMATS = ["CONTIGUOUS", "CHANNELS_LAST"]

# At import, so that the class must outlive the JUnit classes that run before these tests.
Utils = jclass("org.pytorch.torchvision.TensorImageUtils")
Format = jclass("org.pytorch.MemoryFormat")
JavaTensor = jclass("org.pytorch.Tensor")
RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)


def normalised(rgb):
    return ((rgb / 255 - MEAN) / STD).transpose(2, 0, 1)[None]


@pytest.fixture
def bitmap(pyjvm_android, tmp_path):
    Image.fromarray(RGB).save(tmp_path / "image.png")
    return pyjvm_android.bitmap(tmp_path / "image.png")


@pytest.mark.parametrize("layout", FORMATS)
def test_bitmap(bitmap, layout):
    tensor = Tensor.from_java(Utils.bitmapToFloat32Tensor(bitmap, MEAN, STD, Format.valueOf(layout)))
    assert tensor.memory_format is MemoryFormat[layout]
    np.testing.assert_allclose(tensor.numpy(), normalised(RGB), atol=1e-6)


def test_bitmap_with_the_public_constants(bitmap):
    tensor = Utils.bitmapToFloat32Tensor(
        bitmap, Utils.TORCHVISION_NORM_MEAN_RGB, Utils.TORCHVISION_NORM_STD_RGB
    )
    np.testing.assert_allclose(Tensor.from_java(tensor).numpy(), normalised(RGB), atol=1e-6)


def test_area_of_a_bitmap_at_an_offset(bitmap):
    buffer = JavaTensor.allocateFloatBuffer(2 + 3 * 3 * 2)
    Utils.bitmapToFloatBuffer(bitmap, 1, 2, 3, 2, MEAN, STD, buffer, 2)
    np.testing.assert_allclose(np.asarray(buffer), [0, 0, *normalised(RGB[2:4, 1:4]).flat], atol=1e-6)


def camera_frame(width, height, image_format=YUV_420_888):
    """A frame with padded rows and interleaved chroma, as cameras give, and its pixels by BT.601."""
    random = np.random.default_rng(1)
    luma = random.integers(0, 256, (height, width + 3), dtype=np.uint8)
    u, v = random.integers(0, 256, (2, height // 2, width + 2), dtype=np.uint8)
    frame = jclass("app.Frame")(image_format, width, height)
    frame.setPlane(0, luma.tobytes(), width + 3, 1)
    frame.setPlane(1, u.tobytes(), width + 2, 2)
    frame.setPlane(2, v.tobytes(), width + 2, 2)
    y = 1.164 * np.maximum(luma[:, :width] - 16.0, 0)
    u, v = (plane[:, :width:2].repeat(2, 0).repeat(2, 1) - 128.0 for plane in (u, v))
    rgb = np.stack([y + 1.596 * v, y - 0.813 * v - 0.391 * u, y + 2.018 * u], axis=-1)
    return frame, rgb.clip(0, 255)


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize(
    ("degrees", "size", "sampled"),
    [
        (0, (12, 8), np.s_[:, :]),
        (0, (4, 4), np.s_[::2, 2:10:2]),
        (0, (6, 2), np.s_[2:6:2, ::2]),
        # 8 / 5 is a step of 1, so the far edges of the crop are lost.
        (0, (5, 5), np.s_[:5, 2:7]),
        (180, (4, 4), np.s_[7::-2, 9:2:-2]),
        (90, (4, 4), np.s_[7::-2, 2:10:2]),
        (270, (4, 4), np.s_[::2, 9:2:-2]),
    ],
)
def test_camera_frame(degrees, size, sampled, layout):
    frame, rgb = camera_frame(12, 8)
    java = Utils.imageYUV420CenterCropToFloat32Tensor(
        frame, degrees, *size, MEAN, STD, Format.valueOf(layout)
    )
    tensor = Tensor.from_java(java)
    assert tensor.memory_format is MemoryFormat[layout]
    # Fixed-point arithmetic truncates, by up to one level.
    np.testing.assert_allclose(tensor.numpy(), normalised(rgb[sampled]), atol=1.2 / 255 / min(STD))


@pytest.mark.parametrize(
    ("mean", "std", "room", "layout", "exception", "message"),
    [
        ([0.0], STD, 12, "CONTIGUOUS", "IllegalArgumentException", "normMeanRGB length must be 3"),
        (MEAN, [1.0], 12, "CONTIGUOUS", "IllegalArgumentException", "normStdRGB length must be 3"),
        (MEAN, STD, 11, "CONTIGUOUS", "IllegalStateException", "Buffer underflow"),
        (
            MEAN,
            STD,
            12,
            "CHANNELS_LAST_3D",
            "IllegalArgumentException",
            "Unsupported memory format CHANNELS_LAST_3D",
        ),
    ],
)
def test_bitmap_errors(bitmap, mean, std, room, layout, exception, message):
    buffer = JavaTensor.allocateFloatBuffer(room)
    with pytest.raises(jclass(f"java.lang.{exception}"), match=message):
        Utils.bitmapToFloatBuffer(bitmap, 0, 0, 2, 2, mean, std, buffer, 0, Format.valueOf(layout))


@pytest.mark.parametrize(
    ("image_format", "degrees", "size", "layout", "message"),
    [
        (256, 0, (2, 2), "CONTIGUOUS", "Image format 256 != ImageFormat.YUV_420_888"),
        (YUV_420_888, 45, (2, 2), "CONTIGUOUS", "rotateCWDegrees must be one of 0, 90, 180, 270"),
        (YUV_420_888, 360, (2, 2), "CONTIGUOUS", "rotateCWDegrees must be one of 0, 90, 180, 270"),
        (YUV_420_888, 0, (0, 2), "CONTIGUOUS", "tensorHeight and tensorWidth must be positive"),
        (YUV_420_888, 0, (2, 2), "CHANNELS_LAST_3D", "Illegal memory format code"),
        (YUV_420_888, 90, (8, 12), "CONTIGUOUS", "read outside the image"),
    ],
)
def test_camera_errors(image_format, degrees, size, layout, message):
    frame, _ = camera_frame(12, 8, image_format)
    with pytest.raises(jclass("java.lang.IllegalArgumentException"), match=message):
        Utils.imageYUV420CenterCropToFloat32Tensor(frame, degrees, *size, MEAN, STD, Format.valueOf(layout))


def test_context_has_the_assets(pyjvm_android):
    assert list(pyjvm_android.context.getAssets().list("words")) == ["greeting.txt"]


def test_a_file_that_is_no_image(pyjvm_android, pyjvm_assets):
    with pytest.raises(ValueError, match="cannot decode"):
        pyjvm_android.bitmap(pyjvm_assets / "words" / "greeting.txt")
