package pyjvm.shadows;

import android.app.ActivityManager;
import android.content.Context;
import android.content.pm.ApplicationInfo;
import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.YuvImage;
import android.os.MessageQueue;
import android.provider.MediaStore;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.robolectric.annotation.Filter;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadows.ShadowActivityManager;
import org.robolectric.shadows.ShadowPausedMessageQueue;
import pyjvm.camera.Yuv;
import pyjvm.media.Documents;

/** The shadows that every test gets. Each takes the place of an answer that is wrong or missing. */
public final class Corrections {
  private Corrections() {}

  public static Class<?>[] all() {
    return new Class<?>[] {
      Photos.class,
      Documents.Grants.class,
      Messages.class,
      Memory.class,
      Installation.class,
      LargeAssets.shadow(),
      YuvToJpeg.class,
      SoLoader.class,
      CameraXNatives.class,
      HardwareBitmaps.OfBitmap.class,
      HardwareBitmaps.OfDecoder.class,
      RenderScripts.Memory.class,
      RenderScripts.YuvToRgb.class
    };
  }

  /** Robolectric's {@code getBitmap} gives a blank picture. With no shadow, the real one runs. */
  @Implements(MediaStore.Images.Media.class)
  public static class Photos {}

  @Implements(MessageQueue.class)
  public static class Messages extends ShadowPausedMessageQueue {
    /** Robolectric takes "no timeout" for one that is over, and wakes the thread at every tick. */
    @Implementation
    @Override
    protected void nativePollOnce(long queue, int timeoutMillis) {
      super.nativePollOnce(queue, timeoutMillis < 0 ? Integer.MAX_VALUE : timeoutMillis);
    }
  }

  /** Robolectric says that the heap has 16 MB. */
  @Implements(ActivityManager.class)
  public static class Memory extends ShadowActivityManager {
    public Memory() {
      setMemoryClass(Integer.getInteger("pyjvm.android.memoryClass", 0));
    }

    @Implementation
    protected int getLargeMemoryClass() {
      return Integer.getInteger("pyjvm.android.largeMemoryClass", 0);
    }
  }

  /** The folder is empty, as on a phone that maps the libraries from the APK. */
  @Implements(ApplicationInfo.class)
  public static class Installation {
    @RealObject private ApplicationInfo info;

    @Filter(order = Filter.Order.AFTER)
    protected void __constructor__() {
      info.nativeLibraryDir = System.getProperty("pyjvm.android.nativeLibraryDir");
    }
  }

  @Implements(YuvImage.class)
  public static class YuvToJpeg {
    @Implementation
    protected static boolean nativeCompressToJpeg(
        byte[] data,
        int format,
        int width,
        int height,
        int[] offsets,
        int[] strides,
        int quality,
        OutputStream out,
        byte[] scratch) {
      if (format != ImageFormat.NV21) {
        throw Unsupported.refuse(
            "YuvImage in another format than NV21", "The camera gives no other.");
      }
      ByteBuffer luma = ByteBuffer.wrap(data).position(offsets[0]).slice();
      ByteBuffer chroma = ByteBuffer.wrap(data).position(offsets[1]).slice();
      Bitmap picture =
          Yuv.interleaved(luma, strides[0], chroma, strides[1], width, height).toBitmap();
      return picture.compress(Bitmap.CompressFormat.JPEG, quality, out);
    }
  }

  /** It would unpack the APK's libraries. Calls that load one go to {@code pyjvm.natives}. */
  @Implements(className = "com.facebook.soloader.SoLoader")
  public static class SoLoader {
    @Implementation
    protected static void init(Context context, boolean nativeExopackage) {}

    @Implementation
    protected static void init(Context context, int flags) {}
  }
}
