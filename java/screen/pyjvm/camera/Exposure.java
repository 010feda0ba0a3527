package pyjvm.camera;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.util.Size;
import pyjvm.shadows.Unsupported;

/** What one lens sees, for each output to take at its own size. */
public final class Exposure {
  private final Camera camera;
  private final Lens lens;
  private final int displayDegrees;
  private final int jpegDegrees;
  private final long timestamp;

  Exposure(Camera camera, Lens lens, int jpegDegrees, long timestamp) {
    this.camera = camera;
    this.lens = lens;
    this.displayDegrees = Camera.displayDegrees();
    this.jpegDegrees = jpegDegrees;
    this.timestamp = timestamp;
  }

  /** For an app that reads the pixels: on its side, as the sensor lies, and never mirrored. */
  Frame frame(Size wanted, int format) {
    Size size = Lens.nearestSize(wanted);
    camera.lastFrame = upright(size);
    Bitmap sensed = Pictures.rotate(camera.lastFrame, -lens.degreesToUpright(displayDegrees));
    Frame frame;
    if (format == ImageFormat.JPEG) {
      // Such an image reports its reader's size, whatever the size of the file in it.
      byte[] file = Pictures.jpeg(sensed, jpegDegrees);
      frame = Frame.ofJpeg(file, wanted.getWidth(), wanted.getHeight());
    } else if (format == ImageFormat.YUV_420_888) {
      Yuv yuv = Yuv.allocate(size.getWidth(), size.getHeight(), camera.rowPadding());
      yuv.draw(sensed);
      frame = Frame.of(yuv);
    } else {
      throw Unsupported.refuse("The camera's image format " + format, "Use YUV_420_888 or JPEG.");
    }
    frame.setTimestamp(timestamp);
    return frame;
  }

  /** For a preview: fixed to the phone's body, whichever way the display is turned. */
  Bitmap preview(Size size) {
    Bitmap seen = lens == Lens.FRONT ? Pictures.mirror(upright(size)) : upright(size);
    return Pictures.rotate(seen, displayDegrees);
  }

  Bitmap upright(Size size) {
    Bitmap picture = camera.picture();
    return lens.degreesToUpright(displayDegrees) % 180 == 0
        ? Pictures.fill(picture, size.getWidth(), size.getHeight())
        : Pictures.fill(picture, size.getHeight(), size.getWidth());
  }
}
