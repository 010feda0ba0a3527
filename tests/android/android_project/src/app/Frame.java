package app;

import android.media.Image;
import java.nio.ByteBuffer;

/** A camera frame with the given planes. */
public final class Frame extends Image {
  private final int format;
  private final int width;
  private final int height;
  private final Plane[] planes = new Plane[3];

  public Frame(int format, int width, int height) {
    this.format = format;
    this.width = width;
    this.height = height;
  }

  public void setPlane(int index, byte[] bytes, int rowStride, int pixelStride) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length).put(bytes);
    planes[index] =
        new Plane() {
          @Override
          public int getRowStride() {
            return rowStride;
          }

          @Override
          public int getPixelStride() {
            return pixelStride;
          }

          @Override
          public ByteBuffer getBuffer() {
            return buffer;
          }
        };
  }

  @Override
  public int getFormat() {
    return format;
  }

  @Override
  public int getWidth() {
    return width;
  }

  @Override
  public int getHeight() {
    return height;
  }

  @Override
  public long getTimestamp() {
    return 0;
  }

  public int getTransform() {
    return 0;
  }

  public int getScalingMode() {
    return 0;
  }

  @Override
  public Plane[] getPlanes() {
    return planes;
  }

  @Override
  public void close() {}
}
