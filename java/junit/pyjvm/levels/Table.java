package pyjvm.levels;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipFile;

/**
 * The API level of each of Android's classes and members, inherited ones included. The file is a
 * zip archive with an entry for each class, which toolchain/api_levels.py writes.
 */
final class Table implements Closeable {
  /** The level of what Android does not have. */
  static final int NEVER = 1000;

  private final ZipFile archive;
  private final Map<String, Map<String, Integer>> classes = new HashMap<>();

  Table(String path) throws IOException {
    archive = new ZipFile(path);
  }

  /**
   * A field's name, or a method's name and parameters. The result's type is left out, since that of
   * {@code FloatBuffer.rewind()}, for example, is another in the JDK than in an Android build.
   */
  static String member(String name, String descriptor) {
    return name + descriptor.substring(0, descriptor.indexOf(')') + 1);
  }

  boolean has(String owner) {
    return archive.getEntry(owner) != null;
  }

  int level(String owner, String member) {
    return has(owner)
        ? classes.computeIfAbsent(owner, this::read).getOrDefault(member, NEVER)
        : NEVER;
  }

  private Map<String, Integer> read(String owner) {
    Map<String, Integer> levels = new HashMap<>();
    try (InputStream in = archive.getInputStream(archive.getEntry(owner))) {
      for (String line : new String(in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
        int space = line.indexOf(' ');
        levels.put(line.substring(0, space), Integer.valueOf(line.substring(space + 1)));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return levels;
  }

  @Override
  public void close() throws IOException {
    archive.close();
  }
}
