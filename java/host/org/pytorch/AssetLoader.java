package org.pytorch;

import android.content.res.AssetManager;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.util.Objects;
import pyjvm.host.LoadedModel;

/**
 * What the three asset loaders share. Robolectric may load these four classes apart from the rest,
 * so they use only public members of the others.
 */
final class AssetLoader {
  private AssetLoader() {}

  static Module load(String loaderClass, AssetManager assets, String name, Device device) {
    Objects.requireNonNull(device, "The device is null");
    Objects.requireNonNull(name, "The asset name is null");
    if (assets == null) {
      throw new IllegalArgumentException("Unable to get asset manager\nPass context.getAssets().");
    }
    String loader = loaderClass + ".loadModuleFromAsset";
    return HostAccess.moduleOf(LoadedModel.fromBytes(loader, name, read(assets, name)));
  }

  /** The result lies outside the heap, as the model does on a phone. */
  private static ByteBuffer read(AssetManager assets, String name) {
    InputStream opened;
    try {
      opened = assets.open(name);
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "Failed to open asset '" + name + "'\nGive its path inside the assets folder.", e);
    }
    try (InputStream stream = opened) {
      ByteBuffer content = ByteBuffer.allocateDirect(stream.available() + 1);
      while (Channels.newChannel(stream).read(content) >= 0) {
        if (!content.hasRemaining()) {
          content = ByteBuffer.allocateDirect(2 * content.capacity()).put(content.flip());
        }
      }
      return content.flip().slice().order(ByteOrder.nativeOrder());
    } catch (IOException e) {
      throw new IllegalArgumentException("Could not get buffer for asset '" + name + "'", e);
    }
  }
}
