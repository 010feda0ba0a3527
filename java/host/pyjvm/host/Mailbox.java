package pyjvm.host;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import org.pytorch.IValue;

/**
 * The buffer through which frames pass in process, both ways, with tensors named by address. One
 * thread uses it at a time. {@code pyjvm_torch.jvm.mailbox} is Python's view of it.
 */
final class Mailbox extends FrameWriter {
  private static final AtomicLong MAILBOXES = new AtomicLong();

  private final ByteBuffer control = ByteBuffer.allocateDirect(24).order(ByteOrder.nativeOrder());
  private final Loans loans;

  /** The buffers in the last frame, whose loans are numbered from {@link #firstLoan} on. */
  private final List<Buffer> offered = new ArrayList<>();

  // Each mailbox has its own range of numbers, as several can share one set of loans.
  private long firstLoan = MAILBOXES.incrementAndGet() << 38;

  Mailbox(Loans loans) {
    this.loans = loans;
    restart(1024);
  }

  /** Where Python finds the frame's address and capacity, and the cell of its ledger. */
  long controlAddress() {
    return Addresses.of(control);
  }

  /** What Python calls to make room for a frame. Holding it keeps this mailbox alive. */
  IntConsumer grower() {
    return this::restart;
  }

  /**
   * Completes the frame, and writes its ledger. Its buffers are held until {@link #withdrawOffers},
   * unless they are lent. One at an address that Python itself holds goes with no loan.
   */
  void post(IValue[] items, Set<Long> heldByPython) {
    items(items);
    long[] returned = loans.finished();
    ByteBuffer frame = room(24 + 16L * offered.size() + 8L * returned.length);
    while (frame.position() % 8 != 0) {
      frame.put((byte) 0);
    }
    control.putLong(16, (control.getLong(0) + frame.position()) / 8);
    frame.putLong(offered.size()).putLong(returned.length);
    for (int i = 0; i < offered.size(); i++) {
      // An empty buffer's own address may be where another allocation starts.
      long address = Addresses.of(offered.get(i).capacity() > 0 ? offered.get(i) : control);
      if (!heldByPython.isEmpty() && heldByPython.contains(address)) {
        offered.set(i, null);
      }
      frame.putLong(offered.get(i) == null ? 0 : firstLoan + i).putLong(address);
    }
    for (long loan : returned) {
      frame.putLong(loan);
    }
  }

  Buffer offered(long loan) {
    return offered.get((int) (loan - firstLoan));
  }

  void lendAll() {
    for (int i = 0; i < offered.size(); i++) {
      if (offered.get(i) != null) {
        loans.lend(firstLoan + i, offered.get(i));
      }
    }
  }

  void withdrawOffers() {
    firstLoan += offered.size();
    offered.clear();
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
    offered.add(shared);
  }
}
