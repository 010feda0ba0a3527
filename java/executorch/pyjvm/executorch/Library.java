package pyjvm.executorch;

import java.io.File;
import java.util.Arrays;
import org.pytorch.IValue;
import pyjvm.host.DeviceFolders;
import pyjvm.host.Engines;
import pyjvm.host.Settings;

/** What the AAR answers with no model. */
public final class Library {
  private Library() {}

  public static String[] operators() {
    return ask(Release.settings(), "operators");
  }

  public static String[] backends() {
    return ask(Release.settings(), "backends");
  }

  public static String[] readLog() {
    return ask(Release.settings(), "log");
  }

  /** Throws unless the path is that of a readable file. */
  public static void validateFilePath(String path, String description) {
    String start = "Cannot load " + description;
    boolean isOld = Release.current().isBefore(1, 3);
    if (path == null) {
      String message = start + ": path is null";
      throw isOld ? new NullPointerException(message) : new IllegalArgumentException(message);
    }
    String whyHidden = DeviceFolders.whyHidden(path);
    String advice = whyHidden == null ? "" : "\n" + whyHidden;
    String problem =
        whyHidden == null ? problemWith(new File(DeviceFolders.map(path))) : "does not exist";
    if (problem != null) {
      throw isOld
          ? new RuntimeException(start + " " + path + "\nThat path " + problem + "." + advice)
          : new IllegalArgumentException(start + ": path " + problem + ": " + path + advice);
    }
  }

  private static String problemWith(File file) {
    if (!file.isFile()) {
      return file.exists() ? "is not a file" : "does not exist";
    }
    return file.canRead() ? null : "is not readable";
  }

  static String[] ask(Settings settings, String topic) {
    return strings(Engines.describe(settings, topic, settings.target));
  }

  static String[] strings(IValue tuple) {
    return Arrays.stream(tuple.toTuple()).map(IValue::toStr).toArray(String[]::new);
  }
}
