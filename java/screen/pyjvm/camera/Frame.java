package pyjvm.camera;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.PixelFormat;
import android.media.Image;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import pyjvm.camera.Yuv.Samples;
import pyjvm.phone.Buffers;

/** An image that an {@code ImageReader} gives the app. */
public final class Frame extends Image {
  private final int format;
  private final int width;
  private final int height;
  private final SamplesPlane[] planes;
  private long timestamp;
  Runnable onClose = () -> {};

  private Frame(int format, int width, int height, Samples... planes) {
    this.format = format;
    this.width = width;
    this.height = height;
    this.planes = Arrays.stream(planes).map(SamplesPlane::new).toArray(SamplesPlane[]::new);
    mIsImageValid = true;
  }

  static Frame of(Yuv yuv) {
    return new Frame(ImageFormat.YUV_420_888, yuv.width, yuv.height, yuv.luma, yuv.u, yuv.v);
  }

  public static Frame ofJpeg(byte[] file, int width, int height) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(file.length).put(file).rewind();
    return new Frame(ImageFormat.JPEG, width, height, new Samples(buffer, 0, 0));
  }

  public static Frame ofRgba(Bitmap picture) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(picture.getByteCount());
    picture.copyPixelsToBuffer(buffer);
    Samples pixels = new Samples(buffer.rewind(), picture.getRowBytes(), 4);
    return new Frame(PixelFormat.RGBA_8888, picture.getWidth(), picture.getHeight(), pixels);
  }

  @Override
  public int getFormat() {
    throwISEIfImageIsInvalid();
    return format;
  }

  @Override
  public int getWidth() {
    throwISEIfImageIsInvalid();
    return width;
  }

  @Override
  public int getHeight() {
    throwISEIfImageIsInvalid();
    return height;
  }

  @Override
  public long getTimestamp() {
    throwISEIfImageIsInvalid();
    return timestamp;
  }

  @Override
  public void setTimestamp(long timestamp) {
    this.timestamp = timestamp;
  }

  @Override
  public int getTransform() {
    return 0;
  }

  @Override
  public int getScalingMode() {
    return 0;
  }

  @Override
  public Plane[] getPlanes() {
    throwISEIfImageIsInvalid();
    return planes.clone();
  }

  @Override
  public synchronized void close() {
    if (mIsImageValid) {
      mIsImageValid = false;
      Arrays.stream(planes).forEach(plane -> Buffers.makeInaccessible(plane.samples.buffer));
      onClose.run();
    }
  }

  private final class SamplesPlane extends Plane {
    private final Samples samples;

    SamplesPlane(Samples samples) {
      this.samples = samples;
      samples.buffer.order(ByteOrder.nativeOrder());
    }

    @Override
    public int getRowStride() {
      return samples.rowStride;
    }

    @Override
    public int getPixelStride() {
      return samples.pixelStride;
    }

    @Override
    public ByteBuffer getBuffer() {
      throwISEIfImageIsInvalid();
      return samples.buffer;
    }
  }
}
