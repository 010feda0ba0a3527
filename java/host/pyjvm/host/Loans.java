package pyjvm.host;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * The tensor memory that Java and Python have lent each other. {@code pyjvm_torch.jvm.loans} is the
 * other side, and describes the scheme.
 */
final class Loans {
  private final Map<Long, Buffer> lent = new HashMap<>();
  private long[] finished = new long[16];
  private int finishedCount;

  /**
   * Python's memory, as a frame names it. Until one of its methods is called, the loan stays open.
   */
  final class Borrowed {
    final ByteBuffer memory;
    private final long loan;
    private final long storageAddress;
    private final long storageSize;

    Borrowed(long loan, ByteBuffer frame, int size) {
      this.loan = loan;
      memory = Addresses.wrap(frame.getLong(), size, null);
      storageAddress = frame.getLong();
      storageSize = frame.getLong();
    }

    void returnNow() {
      finish(loan);
    }

    void returnOnceCollected() {
      // The release must not hold this object, or the memory would never be collected.
      NativeMemory.claim(memory, storageAddress, storageSize, finisher(loan));
    }
  }

  /** Keeps the buffer reachable until Python returns the loan. */
  synchronized void lend(long loan, Buffer buffer) {
    lent.put(loan, buffer);
  }

  synchronized void takeBack(long loan) {
    lent.remove(loan);
  }

  /** The loans to return to Python, each given once. */
  synchronized long[] finished() {
    long[] loans = Arrays.copyOf(finished, finishedCount);
    finishedCount = 0;
    return loans;
  }

  private Runnable finisher(long loan) {
    return () -> finish(loan);
  }

  private synchronized void finish(long loan) {
    if (finishedCount == finished.length) {
      finished = Arrays.copyOf(finished, 2 * finishedCount);
    }
    finished[finishedCount++] = loan;
  }
}
