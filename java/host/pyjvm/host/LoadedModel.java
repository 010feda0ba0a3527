package pyjvm.host;

import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import org.pytorch.Device;
import org.pytorch.IValue;
import org.pytorch.Tensor;

/** A model in an engine. It is freed by {@link #destroy}, or else after it is collected. */
public final class LoadedModel {
  private final Engine engine;
  private final long handle;
  private final NativeMemory.Claim claim;
  private boolean destroyed;

  private LoadedModel(Engine engine, long handle, long size) {
    this.engine = engine;
    this.handle = handle;
    claim = NativeMemory.claim(this, new Object(), size, () -> engine.destroyLater(handle));
  }

  public static LoadedModel fromFile(
      String loader, String path, Map<String, String> extraFiles, Device device) {
    Objects.requireNonNull(path, "The model's path is null");
    Objects.requireNonNull(device, "The device is null");
    return load(loader, path, IValue.optionalNull(), extraFiles == null ? Map.of() : extraFiles);
  }

  public static LoadedModel fromBytes(String loader, String name, byte[] content) {
    Tensor tensor = Tensor.fromBlobUnsigned(content, new long[] {content.length});
    return load(loader, name, IValue.from(tensor), Map.of());
  }

  private static LoadedModel load(
      String loader, String name, IValue content, Map<String, String> extraFiles) {
    Settings settings = Settings.current();
    Engine engine = Engines.get(settings);
    IValue[] extraNames = extraFiles.keySet().stream().map(IValue::from).toArray(IValue[]::new);
    IValue[] reply =
        engine
            .request(
                Engine.LOAD,
                0,
                IValue.from(loader),
                IValue.from(settings.target),
                IValue.from(name),
                content,
                IValue.tupleFrom(extraNames))
            .toTuple();
    LoadedModel model = new LoadedModel(engine, reply[0].toLong(), reply[1].toLong());
    for (int i = 0; i < extraNames.length; i++) {
      extraFiles.put(extraNames[i].toStr(), reply[2].toTuple()[i].toStr());
    }
    return model;
  }

  public IValue forward(IValue[] inputs) {
    return request(Engine.FORWARD, Objects.requireNonNull(inputs, "The array of inputs is null"));
  }

  public IValue runMethod(String name, IValue[] inputs) {
    Objects.requireNonNull(name, "The method name is null");
    Objects.requireNonNull(inputs, "The array of inputs is null");
    IValue[] arguments = new IValue[1 + inputs.length];
    arguments[0] = IValue.from(name);
    System.arraycopy(inputs, 0, arguments, 1, inputs.length);
    return request(Engine.RUN_METHOD, arguments);
  }

  /** The annotations of a method's parameters; none if there is no such method. */
  String[] parameterTypes(String method) {
    IValue[] types = request(Engine.PARAMETER_TYPES, IValue.from(method)).toTuple();
    return Arrays.stream(types).map(IValue::toStr).toArray(String[]::new);
  }

  /** Waits for a call that another thread has under way. */
  public synchronized void destroy() {
    if (!destroyed) {
      destroyed = true;
      claim.cancel();
      engine.destroy(handle);
    }
  }

  private synchronized IValue request(byte operation, IValue... arguments) {
    if (destroyed) {
      // The phone's exception, down to its odd message.
      throw new NullPointerException(
          "java.lang.NullPointerException\nThis module has been destroyed. Load it again.");
    }
    try {
      return engine.request(operation, handle, arguments);
    } finally {
      Reference.reachabilityFence(this);
    }
  }
}
