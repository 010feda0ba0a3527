package pyjvm.junit;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Loads a project's own classes and libraries, and grows as more of the sources are compiled. It
 * loads Robolectric too, whose runners look for test classes in their own loader.
 */
public final class ProjectLoader extends URLClassLoader {
  static {
    registerAsParallelCapable();
  }

  private final Path redirected;

  /** Finds only the frameworks' files, which are many and are left as they are. */
  private final URLClassLoader frameworkFiles;

  /** Class files that call {@code System.exit} are rewritten into the folder {@code scratch}. */
  public ProjectLoader(URL[] frameworks, String scratch) {
    super(frameworks, ProjectLoader.class.getClassLoader());
    frameworkFiles = new URLClassLoader(frameworks, null);
    redirected = Path.of(scratch);
  }

  public void add(String path) throws IOException {
    addURL(new File(path).toURI().toURL());
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    byte[] classFile = withoutExits(name.replace('.', '/') + ".class");
    return classFile == null
        ? super.findClass(name)
        : defineClass(name, classFile, 0, classFile.length);
  }

  /** Robolectric defines classes anew, from what this finds. */
  @Override
  public URL findResource(String name) {
    byte[] classFile = name.endsWith(".class") ? withoutExits(name) : null;
    if (classFile == null) {
      return super.findResource(name);
    }
    try {
      return Files.write(Files.createTempFile(redirected, null, ".class"), classFile)
          .toUri()
          .toURL();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private byte[] withoutExits(String fileName) {
    URL classFile =
        frameworkFiles.findResource(fileName) == null ? super.findResource(fileName) : null;
    if (classFile == null) {
      return null;
    }
    try (InputStream in = classFile.openStream()) {
      return Exit.redirect(in.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
