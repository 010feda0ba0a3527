package pyjvm.suite;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/**
 * Where assets come from on a desktop. It is the one class that a device has its own version of.
 */
final class AssetSource {
  private AssetSource() {}

  static InputStream open(String name) throws IOException {
    String folder = System.getProperty("pyjvm.assets");
    if (folder == null || !new File(folder, name).isFile()) {
      throw new IOException(
          name
              + " is not in the folder that pyjvm.assets names ("
              + folder
              + "). Run `pyjvm-torch assets --out DIR`, and pass -Dpyjvm.assets=DIR.");
    }
    return new FileInputStream(new File(folder, name));
  }
}
