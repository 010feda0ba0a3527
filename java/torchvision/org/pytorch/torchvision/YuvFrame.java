package org.pytorch.torchvision;

import android.media.Image;
import java.nio.ByteBuffer;

/** A YUV 4:2:0 camera frame, sampled as the AAR's native code samples it. */
final class YuvFrame {
  private final int width;
  private final int height;
  private final Samples luma;
  private final Samples blueChroma;
  private final Samples redChroma;

  YuvFrame(Image image) {
    Image.Plane[] planes = image.getPlanes();
    width = image.getWidth();
    height = image.getHeight();
    luma = new Samples(planes[0].getBuffer(), planes[0]);
    blueChroma = new Samples(planes[1].getBuffer(), planes[1]);
    redChroma = new Samples(planes[2].getBuffer(), planes[1]);
  }

  /**
   * Packed RGB pixels, row by row. Two quirks of the phone are kept: the step is a whole number, so
   * the far edges of the crop are left out, and a quarter turn mirrors an axis without transposing.
   */
  int[] centerCrop(int degrees, int outWidth, int outHeight) {
    boolean sideways = degrees % 180 != 0;
    int across = sideways ? height : width;
    int down = sideways ? width : height;
    if (outWidth * down <= outHeight * across) {
      across = outWidth * down / outHeight;
    } else {
      down = outHeight * across / outWidth;
    }
    int step = across / outWidth;
    int[] columns = positions(width, sideways ? down : across, outWidth, step, degrees >= 180);
    int[] rows =
        positions(
            height, sideways ? across : down, outHeight, step, degrees == 90 || degrees == 180);

    int[] pixels = new int[outWidth * outHeight];
    for (int i = 0; i < pixels.length; i++) {
      pixels[i] = rgb(columns[i % outWidth], rows[i / outWidth]);
    }
    return pixels;
  }

  private static int[] positions(int size, int cropped, int count, int step, boolean backwards) {
    int margin = (size - cropped) / 2;
    int[] positions = new int[count];
    for (int i = 0; i < count; i++) {
      positions[i] = margin + (backwards ? cropped - 1 - i * step : i * step);
    }
    return positions;
  }

  /** BT.601 at studio range, with coefficients in units of 1/1024. */
  private int rgb(int x, int y) {
    int brightness = 1192 * Math.max(luma.at(x, y) - 16, 0);
    int u = blueChroma.at(x >> 1, y >> 1) - 128;
    int v = redChroma.at(x >> 1, y >> 1) - 128;
    return level(brightness + 1634 * v) << 16
        | level(brightness - 833 * v - 400 * u) << 8
        | level(brightness + 2066 * u);
  }

  private static int level(int scaled) {
    return Math.max(0, Math.min(255, scaled >> 10));
  }

  private static final class Samples {
    private final ByteBuffer bytes;
    private final int rowStride;
    private final int pixelStride;

    Samples(ByteBuffer buffer, Image.Plane layout) {
      if (!buffer.isDirect()) {
        throw new IllegalArgumentException(
            "The planes of the image must be direct: a phone crashes on any other buffer");
      }
      bytes = buffer.duplicate().clear();
      rowStride = layout.getRowStride();
      pixelStride = layout.getPixelStride();
    }

    int at(int x, int y) {
      int index = y * rowStride + x * pixelStride;
      if (index < 0 || index >= bytes.capacity()) {
        throw new IllegalArgumentException(
            "This rotation and tensor size read outside the image, where a phone reads stray"
                + " memory. Use a square tensor, or rotate the frame yourself");
      }
      return bytes.get(index) & 0xff;
    }
  }
}
