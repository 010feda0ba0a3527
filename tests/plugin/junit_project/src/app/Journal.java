package app;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Tells the Python test what ran, from whichever process. */
final class Journal {
  static void note(String event) throws IOException {
    Files.writeString(
        Path.of(System.getProperty("pyjvm.assets"), "journal"),
        event + "\n",
        StandardOpenOption.CREATE,
        StandardOpenOption.APPEND);
  }

  static boolean has(String file) {
    return Files.exists(Path.of(System.getProperty("pyjvm.assets"), file));
  }
}
