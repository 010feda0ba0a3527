package org.pytorch.torchvision;

import android.graphics.Bitmap;
import android.media.Image;
import java.nio.FloatBuffer;
import org.pytorch.MemoryFormat;
import org.pytorch.Tensor;

/**
 * The host's implementation of the image helpers in the {@code pytorch_android_torchvision} AAR.
 */
public final class TensorImageUtils {
  public static float[] TORCHVISION_NORM_MEAN_RGB = {0.485f, 0.456f, 0.406f};
  public static float[] TORCHVISION_NORM_STD_RGB = {0.229f, 0.224f, 0.225f};

  private static final int YUV_420_888 = 35;

  public static Tensor bitmapToFloat32Tensor(Bitmap bitmap, float[] mean, float[] std) {
    return bitmapToFloat32Tensor(bitmap, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap, float[] mean, float[] std, MemoryFormat format) {
    return bitmapToFloat32Tensor(
        bitmap, 0, 0, bitmap.getWidth(), bitmap.getHeight(), mean, std, format);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap, int x, int y, int width, int height, float[] mean, float[] std) {
    return bitmapToFloat32Tensor(bitmap, x, y, width, height, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      MemoryFormat format) {
    requireThreeChannels(mean, std);
    FloatBuffer out = Tensor.allocateFloatBuffer(3 * width * height);
    bitmapToFloatBuffer(bitmap, x, y, width, height, mean, std, out, 0, format);
    return Tensor.fromBlob(out, new long[] {1, 3, height, width}, format);
  }

  public static void bitmapToFloatBuffer(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset) {
    bitmapToFloatBuffer(
        bitmap, x, y, width, height, mean, std, out, offset, MemoryFormat.CONTIGUOUS);
  }

  public static void bitmapToFloatBuffer(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset,
      MemoryFormat format) {
    requireRoom(out, offset, width, height);
    requireThreeChannels(mean, std);
    require(isImageFormat(format), "Unsupported memory format " + format);
    int[] pixels = new int[width * height];
    bitmap.getPixels(pixels, 0, width, x, y, width, height);
    write(pixels, (value, c) -> (value / 255f - mean[c]) / std[c], out, offset, format);
  }

  public static Tensor imageYUV420CenterCropToFloat32Tensor(
      Image image, int degrees, int width, int height, float[] mean, float[] std) {
    return imageYUV420CenterCropToFloat32Tensor(
        image, degrees, width, height, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor imageYUV420CenterCropToFloat32Tensor(
      Image image,
      int degrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      MemoryFormat format) {
    requireCameraArguments(image, degrees, width, height, mean, std);
    FloatBuffer out = Tensor.allocateFloatBuffer(3 * width * height);
    imageYUV420CenterCropToFloatBuffer(image, degrees, width, height, mean, std, out, 0, format);
    return Tensor.fromBlob(out, new long[] {1, 3, height, width}, format);
  }

  public static void imageYUV420CenterCropToFloatBuffer(
      Image image,
      int degrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset) {
    imageYUV420CenterCropToFloatBuffer(
        image, degrees, width, height, mean, std, out, offset, MemoryFormat.CONTIGUOUS);
  }

  public static void imageYUV420CenterCropToFloatBuffer(
      Image image,
      int degrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset,
      MemoryFormat format) {
    requireRoom(out, offset, width, height);
    requireCameraArguments(image, degrees, width, height, mean, std);
    require(isImageFormat(format), "Illegal memory format code");
    require(out.isDirect(), "outBuffer must be direct: a phone crashes on any other buffer");
    int[] pixels = new YuvFrame(image).centerCrop(degrees, width, height);
    // Native code sees the whole buffer, whatever its limit, and rounds in this order.
    FloatBuffer whole = out.duplicate().clear();
    write(pixels, (value, c) -> (value - 255 * mean[c]) / (255 * std[c]), whole, offset, format);
  }

  private interface Normalizer {
    float apply(int value, int channel);
  }

  private static void write(
      int[] pixels, Normalizer normalizer, FloatBuffer out, int offset, MemoryFormat format) {
    boolean planar = format == MemoryFormat.CONTIGUOUS;
    for (int channel = 0; channel < 3; channel++) {
      for (int i = 0; i < pixels.length; i++) {
        int value = (pixels[i] >> (16 - 8 * channel)) & 0xff;
        int index = planar ? channel * pixels.length + i : 3 * i + channel;
        out.put(offset + index, normalizer.apply(value, channel));
      }
    }
  }

  private static boolean isImageFormat(MemoryFormat format) {
    return format == MemoryFormat.CONTIGUOUS || format == MemoryFormat.CHANNELS_LAST;
  }

  private static void requireCameraArguments(
      Image image, int degrees, int width, int height, float[] mean, float[] std) {
    int format = image.getFormat();
    require(format == YUV_420_888, "Image format " + format + " != ImageFormat.YUV_420_888");
    requireThreeChannels(mean, std);
    require(
        degrees >= 0 && degrees < 360 && degrees % 90 == 0,
        "rotateCWDegrees must be one of 0, 90, 180, 270");
    require(width > 0 && height > 0, "tensorHeight and tensorWidth must be positive");
  }

  private static void requireThreeChannels(float[] mean, float[] std) {
    require(mean.length == 3, "normMeanRGB length must be 3");
    require(std.length == 3, "normStdRGB length must be 3");
  }

  private static void requireRoom(FloatBuffer out, int offset, int width, int height) {
    if (offset + 3L * width * height > out.capacity()) {
      throw new IllegalStateException("Buffer underflow");
    }
  }

  private static void require(boolean condition, String message) {
    if (!condition) {
      throw new IllegalArgumentException(message);
    }
  }
}
