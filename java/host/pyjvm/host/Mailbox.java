package pyjvm.host;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;
import org.pytorch.IValue;

/**
 * The buffer through which frames pass in process, both ways, with tensors named by address. One
 * thread uses it at a time. {@code pyjvm_torch.jvm.mailbox} is Python's view of it.
 */
final class Mailbox extends FrameWriter {
  private final ByteBuffer control = ByteBuffer.allocateDirect(16).order(ByteOrder.nativeOrder());
  private final Loans loans;
  private final List<Long> unsent = new ArrayList<>();

  Mailbox(Loans loans) {
    this.loans = loans;
    restart(1024);
  }

  /** Where Python finds the frame's address and capacity. */
  long controlAddress() {
    return Addresses.of(control);
  }

  /** What Python calls to make room for a frame. Holding it keeps this mailbox alive. */
  IntConsumer grower() {
    return this::restart;
  }

  /** Completes the frame. If that fails, Python never sees it, so its loans are called off. */
  void post(IValue[] items) {
    try {
      items(items);
      loans.giveBack(this);
    } catch (RuntimeException | Error e) {
      unsent.forEach(loans::takeBack);
      throw e;
    } finally {
      unsent.clear();
    }
  }

  @Override
  ByteBuffer enlarge(ByteBuffer old, int capacity) {
    ByteBuffer larger = ByteBuffer.allocateDirect(capacity).put(old.flip());
    control.putLong(0, Addresses.of(larger)).putLong(8, capacity);
    return larger;
  }

  @Override
  void memory(Buffer buffer, int size) {
    Buffer shared = buffer;
    if (buffer.isReadOnly()) {
      // It may be a read-only mapping, where a model's in-place write would crash the process.
      shared = NativeMemory.allocate(size);
      TensorBytes.copyOut(buffer, (ByteBuffer) shared);
    }
    long loan = loans.lend(shared);
    unsent.add(loan);
    room(16).putLong(Addresses.of(shared)).putLong(loan);
  }
}
