package pyjvm.host;

import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.pytorch.IValue;

/**
 * The engine in the Python process that hosts this JVM, {@code pyjvm_torch.jvm.transport}. Tensors
 * are shared by address.
 */
final class InProcessEngine extends Engine {
  private static final AtomicLong INPUTS_KEPT = new AtomicLong();
  private static final AtomicLong INPUTS_RETURNED = new AtomicLong();

  private final Loans loans = new Loans();
  private final Mailbox mailbox = new Mailbox(loans);
  private final Runnable python =
      Embedding.engineOffer().apply(mailbox.controlAddress(), mailbox.grower());

  /** If this is the same after a call as before, the engine holds none of its inputs. */
  static long inputsKept() {
    return INPUTS_KEPT.get();
  }

  /** If this is the same after a call as before, no tensor in the result starts at an input. */
  static long inputsReturned() {
    return INPUTS_RETURNED.get();
  }

  @Override
  IValue exchange(byte operation, long handle, IValue[] arguments) {
    byte status;
    IValue value;
    try {
      mailbox.restart(9).put(operation).putLong(handle);
      mailbox.post(arguments, Set.of());
      ByteBuffer reply = ask();
      status = reply.get();
      value = new ReplyReader(reply).read();
      for (long loan = reply.getLong(); loan != 0; loan = reply.getLong()) {
        if (loan < 0) {
          INPUTS_KEPT.incrementAndGet();
          loans.lend(-loan, mailbox.offered(-loan));
        } else {
          loans.takeBack(loan);
        }
      }
    } finally {
      mailbox.withdrawOffers();
    }
    return outcome(status, value);
  }

  private ByteBuffer ask() {
    try {
      python.run();
    } catch (RuntimeException | Error e) {
      // With no reply to say otherwise, the model may hold any input.
      INPUTS_KEPT.incrementAndGet();
      mailbox.lendAll();
      throw e;
    }
    return mailbox.restart(0);
  }

  @Override
  boolean isAlive() {
    return true;
  }

  private final class ReplyReader extends ResultReader {
    ReplyReader(ByteBuffer reply) {
      super(reply);
    }

    @Override
    protected ByteBuffer memory(int size) {
      long loan = frame.getLong();
      if (loan == 0) {
        return super.memory(size);
      }
      if (loan < 0) {
        INPUTS_RETURNED.incrementAndGet();
        return Addresses.wrap(frame.getLong(), size, mailbox.offered(-loan));
      }
      Loans.Borrowed result = loans.new Borrowed(loan, frame, size);
      result.returnOnceCollected();
      return result.memory;
    }
  }
}
