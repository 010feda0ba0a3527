package android.content.res;

import java.io.IOException;
import java.io.InputStream;

/** Only the signature, so that the loaders compile and can be reflected on without Android. */
public final class AssetManager {
  private AssetManager() {}

  public native InputStream open(String fileName) throws IOException;
}
