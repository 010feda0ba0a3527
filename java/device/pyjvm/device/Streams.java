package pyjvm.device;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** What {@code java.nio.file.Files} does from API 26 on. */
public final class Streams {
  private Streams() {}

  /** Replaces the file's content with the stream's, and closes the stream. */
  public static void copy(InputStream from, File to) throws IOException {
    try (InputStream in = from;
        OutputStream out = new FileOutputStream(to)) {
      byte[] block = new byte[1 << 16];
      for (int size; (size = in.read(block)) >= 0; ) {
        out.write(block, 0, size);
      }
    }
  }
}
