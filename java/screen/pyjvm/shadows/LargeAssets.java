package pyjvm.shadows;

import static org.robolectric.util.ReflectionHelpers.ClassParameter.from;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import android.os.ParcelFileDescriptor;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadow.api.Shadow;
import org.robolectric.shadows.ShadowArscAssetManager10;
import org.robolectric.shadows.ShadowArscAssetManager14;
import org.robolectric.util.ReflectionHelpers.ClassParameter;

/**
 * Reads a large asset or raw resource from disk. Robolectric would hold all of it in the heap,
 * where a model may not fit, though a phone streams it.
 */
public final class LargeAssets {
  private static final int LARGE_BYTES = 4 << 20;
  private static final Map<String, File> UNPACKED = new HashMap<>();

  /** For each of the APK's large entries, whether it is compressed. Null until that is known. */
  private static Map<String, Boolean> large;

  private final AssetManager assets;

  private LargeAssets(AssetManager assets) {
    this.assets = assets;
  }

  /** A shadow works only on the API levels of the one that it extends, so there are two. */
  static Class<?> shadow() {
    return Integer.getInteger("pyjvm.android.sdk") < 34 ? Before34.class : From34.class;
  }

  @Implements(AssetManager.class)
  public static class Before34 extends ShadowArscAssetManager10 {
    @RealObject private AssetManager assets;

    @Implementation
    protected InputStream open(String name, int mode) throws IOException {
      return new LargeAssets(assets).open(name, mode);
    }

    @Implementation
    protected InputStream openNonAsset(int cookie, String name, int mode) throws IOException {
      return new LargeAssets(assets).openNonAsset(cookie, name, mode);
    }

    @Implementation
    protected AssetFileDescriptor openFd(String name) throws IOException {
      return new LargeAssets(assets).openFd(name);
    }

    @Implementation
    protected AssetFileDescriptor openNonAssetFd(int cookie, String name) throws IOException {
      return new LargeAssets(assets).openNonAssetFd(cookie, name);
    }
  }

  @Implements(AssetManager.class)
  public static class From34 extends ShadowArscAssetManager14 {
    @RealObject private AssetManager assets;

    @Implementation
    protected InputStream open(String name, int mode) throws IOException {
      return new LargeAssets(assets).open(name, mode);
    }

    @Implementation
    protected InputStream openNonAsset(int cookie, String name, int mode) throws IOException {
      return new LargeAssets(assets).openNonAsset(cookie, name, mode);
    }

    @Implementation
    protected AssetFileDescriptor openFd(String name) throws IOException {
      return new LargeAssets(assets).openFd(name);
    }

    @Implementation
    protected AssetFileDescriptor openNonAssetFd(int cookie, String name) throws IOException {
      return new LargeAssets(assets).openNonAssetFd(cookie, name);
    }
  }

  private InputStream open(String name, int mode) throws IOException {
    File file = unpacked("assets/" + name, true);
    return file == null
        ? real("open", from(String.class, name), from(int.class, mode))
        : new Stream(file);
  }

  private InputStream openNonAsset(int cookie, String name, int mode) throws IOException {
    File file = unpacked(name, true);
    return file == null
        ? real(
            "openNonAsset",
            from(int.class, cookie),
            from(String.class, name),
            from(int.class, mode))
        : new Stream(file);
  }

  private AssetFileDescriptor openFd(String name) throws IOException {
    File file = unpacked("assets/" + name, false);
    return file == null ? real("openFd", from(String.class, name)) : descriptorOf(file);
  }

  private AssetFileDescriptor openNonAssetFd(int cookie, String name) throws IOException {
    File file = unpacked(name, false);
    return file == null
        ? real("openNonAssetFd", from(int.class, cookie), from(String.class, name))
        : descriptorOf(file);
  }

  private <T> T real(String method, ClassParameter<?>... arguments) throws IOException {
    try {
      return Shadow.directlyOn(assets, AssetManager.class, method, arguments);
    } catch (RuntimeException wrapper) {
      // Robolectric wraps a checked exception, which the app must be able to catch.
      if (wrapper.getCause() instanceof IOException) {
        throw (IOException) wrapper.getCause();
      }
      throw wrapper;
    }
  }

  private static AssetFileDescriptor descriptorOf(File file) throws IOException {
    return new AssetFileDescriptor(
        ParcelFileDescriptor.open(file, ParcelFileDescriptor.MODE_READ_ONLY), 0, file.length());
  }

  /** A copy on disk, or null if the app's APK has no such large entry. */
  private static synchronized File unpacked(String name, boolean mayBeCompressed)
      throws IOException {
    String apk = System.getProperty("pyjvm.android.apk");
    if (large == null && apk != null) {
      try (ZipFile archive = new ZipFile(apk)) {
        large =
            archive.stream()
                .filter(entry -> entry.getSize() >= LARGE_BYTES)
                .collect(
                    Collectors.toMap(ZipEntry::getName, e -> e.getMethod() != ZipEntry.STORED));
      }
    }
    if (large == null || !large.containsKey(name) || (large.get(name) && !mayBeCompressed)) {
      return null;
    }
    if (!UNPACKED.containsKey(name)) {
      Path copy = Files.createTempDirectory(Path.of(apk).getParent(), null).resolve("asset");
      try (ZipFile archive = new ZipFile(apk)) {
        Files.copy(archive.getInputStream(archive.getEntry(name)), copy);
      }
      UNPACKED.put(name, copy.toFile());
    }
    return UNPACKED.get(name);
  }

  /** Like a phone's, it fills the caller's array, knows its length and supports a mark. */
  private static final class Stream extends InputStream {
    private static final int BLOCK_BYTES = 1 << 20;

    private final RandomAccessFile file;
    private long mark;

    Stream(File path) throws IOException {
      file = new RandomAccessFile(path, "r");
    }

    @Override
    public int read() throws IOException {
      return file.read();
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
      int count = Math.min(length, available());
      // The JDK would make a native copy of all that one call reads.
      for (int done = 0; done < count; done += BLOCK_BYTES) {
        file.readFully(into, offset + done, Math.min(BLOCK_BYTES, count - done));
      }
      return count == 0 && length > 0 ? -1 : count;
    }

    @Override
    public long skip(long count) throws IOException {
      return file.skipBytes((int) Math.min(count, Integer.MAX_VALUE));
    }

    @Override
    public int available() throws IOException {
      return (int) Math.min(file.length() - file.getFilePointer(), Integer.MAX_VALUE);
    }

    @Override
    public boolean markSupported() {
      return true;
    }

    @Override
    public void mark(int limit) {
      try {
        mark = file.getFilePointer();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public void reset() throws IOException {
      file.seek(mark);
    }

    @Override
    public void close() throws IOException {
      file.close();
    }
  }
}
