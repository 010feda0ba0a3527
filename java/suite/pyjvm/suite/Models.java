package pyjvm.suite;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import org.junit.rules.TemporaryFolder;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;

/** A rule that loads assets as an app does, from a fresh copy, and destroys them after the test. */
public final class Models extends TemporaryFolder {
  static final String API = "android_api_module.ptl";
  static final String BUILTINS = "torchscript_builtin_ops.ptl";
  static final String COLLECTIONS = "torchscript_collection_ops.ptl";

  private final List<Module> loaded = new ArrayList<>();

  File copy(String asset) throws IOException {
    File file = new File(newFolder(), asset);
    try (InputStream in = AssetSource.open(asset);
        OutputStream out = new FileOutputStream(file)) {
      byte[] block = new byte[1 << 16];
      for (int count = in.read(block); count >= 0; count = in.read(block)) {
        out.write(block, 0, count);
      }
    }
    return file;
  }

  Module load(String asset) throws IOException {
    Module module = LiteModuleLoader.load(copy(asset).getPath());
    loaded.add(module);
    return module;
  }

  @Override
  protected void after() {
    for (Module module : loaded) {
      module.destroy();
    }
    super.after();
  }
}
