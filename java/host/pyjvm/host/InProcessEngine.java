package pyjvm.host;

import java.nio.ByteBuffer;
import org.pytorch.IValue;

/** The engine in the Python process that hosts this JVM. Tensors are shared, never copied. */
final class InProcessEngine extends Engine {
  private final Loans loans = new Loans();
  private final Mailbox mailbox = new Mailbox(loans);
  private final Runnable python =
      Embedding.engineOffer().apply(mailbox.controlAddress(), mailbox.grower());

  @Override
  IValue exchange(byte operation, long handle, IValue[] arguments) {
    mailbox.restart(9).put(operation).putLong(handle);
    mailbox.post(arguments);
    python.run();
    ByteBuffer reply = mailbox.restart(0);
    byte status = reply.get();
    IValue value =
        new ResultReader(reply) {
          @Override
          protected ByteBuffer memory(int size) {
            return loans.borrow(frame, size);
          }
        }.read();
    loans.takeBack(reply);
    return outcome(status, value);
  }

  @Override
  boolean isAlive() {
    return true;
  }
}
