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
  private long lastLoan;
  private long[] finished = new long[16];
  private int finishedCount;

  /** Keeps the buffer reachable until Python returns the loan. */
  synchronized long lend(Buffer buffer) {
    lent.put(++lastLoan, buffer);
    return lastLoan;
  }

  synchronized void takeBack(long loan) {
    lent.remove(loan);
  }

  /** Reads the end of one of Python's frames. */
  void takeBack(ByteBuffer frame) {
    for (long loan = frame.getLong(); loan != 0; loan = frame.getLong()) {
      takeBack(loan);
    }
  }

  ByteBuffer borrow(ByteBuffer frame, int size) {
    long address = frame.getLong();
    long loan = frame.getLong();
    long storageAddress = frame.getLong();
    long storageSize = frame.getLong();
    if (size == 0) {
      return ByteBuffer.allocateDirect(0);
    }
    ByteBuffer memory = Addresses.wrap(address, size);
    NativeMemory.claim(memory, storageAddress, storageSize, () -> finish(loan));
    return memory;
  }

  /** Writes the end of one of our frames. */
  synchronized void giveBack(FrameWriter writer) {
    ByteBuffer frame = writer.room(4 + 8L * finishedCount).putInt(finishedCount);
    for (int i = 0; i < finishedCount; i++) {
      frame.putLong(finished[i]);
    }
    finishedCount = 0;
  }

  private synchronized void finish(long loan) {
    if (finishedCount == finished.length) {
      finished = Arrays.copyOf(finished, 2 * finishedCount);
    }
    finished[finishedCount++] = loan;
  }
}
