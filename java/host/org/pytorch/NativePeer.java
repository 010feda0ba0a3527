package org.pytorch;

import java.util.Map;
import pyjvm.host.LoadedModel;

/** Takes the place of the jar's class of this name, whose methods are all native. */
final class NativePeer implements INativePeer {
  final LoadedModel model;

  /** {@code Module.load} calls this. As on 2.1.0, the device has no effect. */
  NativePeer(String path, Map<String, String> extraFiles, Device device) {
    this(LoadedModel.fromFile("Module.load", path, extraFiles, device));
  }

  NativePeer(LoadedModel model) {
    this.model = model;
  }

  @Override
  public void resetNative() {
    model.destroy();
  }

  @Override
  public IValue forward(IValue... inputs) {
    return model.forward(inputs);
  }

  @Override
  public IValue runMethod(String methodName, IValue... inputs) {
    return model.runMethod(methodName, inputs);
  }
}
