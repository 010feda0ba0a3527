package pyjvm.host;

import com.facebook.jni.CppException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import org.pytorch.Device;
import org.pytorch.IValue;
import org.pytorch.Tensor;

/** A model in an engine. It is freed by {@link #destroy}, or else after it is collected. */
public final class LoadedModel {
  private final Engine engine;
  private final long handle;
  private final boolean isExecuTorch;
  private final NativeMemory.Claim claim;
  private boolean destroyed;

  private LoadedModel(Engine engine, long handle, long size, boolean isExecuTorch) {
    this.isExecuTorch = isExecuTorch;
    this.engine = engine;
    this.handle = handle;
    claim = NativeMemory.claim(this, new Object(), size, () -> engine.destroyLater(handle));
  }

  /**
   * {@code loader} names the Java method that was called, such as {@code "Module.load"}, and {@code
   * options} are its further arguments.
   */
  public static LoadedModel fromFile(
      String loader, String path, Settings settings, IValue... options) {
    Objects.requireNonNull(path, "The model's path is null");
    return load(loader, settings, path, IValue.optionalNull(), options);
  }

  public static LoadedModel fromFile(
      String loader, String path, Map<String, String> extraFiles, Device device) {
    Objects.requireNonNull(device, "The device is null");
    String whyHidden = path == null ? null : DeviceFolders.whyHidden(path);
    if (whyHidden != null) {
      String phoneText = "open file failed because of errno 2 on fopen: No such file or directory";
      throw new CppException(phoneText + ", file path: " + path + "\n" + whyHidden);
    }
    String file = path == null ? null : DeviceFolders.map(path);
    LoadedModel model = fromFile(loader, file, Settings.current());
    if (extraFiles != null && !extraFiles.isEmpty()) {
      String[] names = extraFiles.keySet().toArray(String[]::new);
      IValue[] contents = model.describe("extra files", names).toTuple();
      for (int i = 0; i < names.length; i++) {
        extraFiles.put(names[i], contents[i].toStr());
      }
    }
    return model;
  }

  public static LoadedModel fromBytes(String loader, String name, ByteBuffer content) {
    Tensor tensor = Tensor.fromBlobUnsigned(content, new long[] {content.capacity()});
    return load(loader, Settings.current(), name, IValue.from(tensor));
  }

  private static LoadedModel load(
      String loader, Settings settings, String name, IValue content, IValue... options) {
    Engine engine = Engines.withLoader(loader, settings);
    IValue[] arguments = {
      IValue.from(settings.target),
      IValue.from(loader),
      IValue.from(name),
      content,
      IValue.tupleFrom(options)
    };
    IValue[] reply = engine.request(Engine.LOAD, 0, arguments).toTuple();
    return new LoadedModel(
        engine, reply[0].toLong(), reply[1].toLong(), loader.startsWith("executorch."));
  }

  public IValue forward(IValue[] inputs) {
    Objects.requireNonNull(inputs, "The array of inputs is null");
    return ModelCalls.record(
        "forward", isExecuTorch, inputs, () -> request(Engine.FORWARD, inputs));
  }

  public IValue runMethod(String name, IValue[] inputs) {
    Objects.requireNonNull(name, "The method name is null");
    Objects.requireNonNull(inputs, "The array of inputs is null");
    return ModelCalls.record(name, isExecuTorch, inputs, () -> runUnrecorded(name, inputs));
  }

  /**
   * For a call that is not one of the app's own, such as a step within a language model's reply.
   */
  public IValue runUnrecorded(String name, IValue[] inputs) {
    IValue[] arguments = new IValue[1 + inputs.length];
    arguments[0] = IValue.from(name);
    System.arraycopy(inputs, 0, arguments, 1, inputs.length);
    return request(Engine.RUN_METHOD, arguments);
  }

  /** Asks the engine about the model. Each library has its own topics. */
  public IValue describe(String topic, String... names) {
    return request(Engine.DESCRIBE, Engines.question(topic, names));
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
