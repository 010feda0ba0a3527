package pyjvm.host;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntConsumer;
import org.pytorch.Device;
import org.pytorch.HostAccess;
import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.MemoryFormat;
import org.pytorch.Module;
import org.pytorch.Tensor;
import pyjvm.frame.FrameReader;
import pyjvm.frame.Frames;

/**
 * Builds and reads real IValues for one thread of the Python mirror, a whole tree at a time. Python
 * leaves a frame in the mailbox before each instance method, and finds one there afterwards.
 */
public final class Mirror {
  /** A kind that only the mirror writes: the next of the objects given to {@link #refer}. */
  private static final byte REFERENCE = 15;

  private static final Loans LOANS = new Loans();
  private static final IValue[] NOTHING = {};

  private final Mailbox mailbox = new Mailbox(LOANS);
  private final List<Loans.Borrowed> borrowed = new ArrayList<>();
  private Object[] references;

  public Mirror() {}

  public long controlAddress() {
    return mailbox.controlAddress();
  }

  public IntConsumer grower() {
    return mailbox.grower();
  }

  public void refer(Object[] objects) {
    references = objects;
  }

  /** Returns the frame's one item. */
  public IValue build() {
    IValue value;
    try {
      value = receive()[0];
    } finally {
      settle(true);
    }
    send(NOTHING, Set.of());
    return value;
  }

  public void show(IValue value) {
    receive();
    send(new IValue[] {value}, Set.of());
  }

  /** Calls with the frame's items; {@code forward} if the method is null. */
  public IValue call(Module module, String method) {
    long before = InProcessEngine.inputsKept() + InProcessEngine.inputsReturned();
    IValue result;
    try {
      result = method == null ? module.forward(receive()) : module.runMethod(method, receive());
    } finally {
      settle(InProcessEngine.inputsKept() + InProcessEngine.inputsReturned() != before);
    }
    send(NOTHING, Set.of());
    return result;
  }

  /**
   * {@link #call} and {@link #show} in one crossing. Java keeps no result, so an input that comes
   * back need not wait for its collector.
   */
  public void forwardAndShow(Module module) {
    long kept = InProcessEngine.inputsKept();
    long returned = InProcessEngine.inputsReturned();
    Set<Long> inputAddresses = Set.of();
    IValue result;
    try {
      result = module.forward(receive());
      if (InProcessEngine.inputsReturned() != returned) {
        inputAddresses = borrowedAddresses();
      }
    } finally {
      settle(InProcessEngine.inputsKept() != kept);
    }
    send(new IValue[] {result}, inputAddresses);
  }

  private Set<Long> borrowedAddresses() {
    Set<Long> addresses = new HashSet<>(2 * borrowed.size());
    for (Loans.Borrowed input : borrowed) {
      addresses.add(Addresses.of(input.memory));
    }
    return addresses;
  }

  private void settle(boolean mayBeInUse) {
    borrowed.forEach(mayBeInUse ? Loans.Borrowed::returnOnceCollected : Loans.Borrowed::returnNow);
    borrowed.clear();
  }

  private IValue[] receive() {
    ByteBuffer request = mailbox.restart(0);
    Object[] objects = references;
    references = null;
    IValue[] items =
        new FrameReader(request) {
          private int next;

          @Override
          protected ByteBuffer memory(int size) {
            long loan = frame.getLong();
            if (loan == 0) {
              return super.memory(size);
            }
            Loans.Borrowed tensor = LOANS.new Borrowed(loan, frame, size);
            borrowed.add(tensor);
            return tensor.memory;
          }

          @Override
          protected IValue other(byte kind) {
            if (kind != REFERENCE) {
              return super.other(kind);
            }
            Object object = objects[next++];
            return object instanceof Tensor ? IValue.from((Tensor) object) : (IValue) object;
          }
        }.readItems();
    for (long loan = request.getLong(); loan != 0; loan = request.getLong()) {
      LOANS.takeBack(loan);
    }
    return items;
  }

  private void send(IValue[] items, Set<Long> heldByPython) {
    NativeMemory.releaseCollected();
    mailbox.restart(0);
    try {
      mailbox.post(items, heldByPython);
      mailbox.lendAll();
    } finally {
      mailbox.withdrawOffers();
    }
  }

  /** Loads as an app would: by the lite loader, or by {@code Module.load}. */
  public static Module load(
      String path, Map<String, String> extraFiles, boolean lite, String target, String runtime) {
    return new Settings(target, runtime)
        .during(
            () ->
                lite
                    ? LiteModuleLoader.load(path, extraFiles, Device.CPU)
                    : Module.load(path, extraFiles, Device.CPU));
  }

  public static String[] parameterTypes(Module module, String method) {
    return HostAccess.modelOf(module).parameterTypes(method);
  }

  /** The same memory under another shape and format, checked by the real {@code fromBlob}. */
  public static Tensor reshape(Tensor tensor, long[] shape, MemoryFormat format) {
    return Frames.tensor(HostAccess.bufferOf(tensor), tensor.dtype(), shape, format);
  }
}
