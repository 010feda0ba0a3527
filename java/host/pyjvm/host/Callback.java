package pyjvm.host;

import java.util.Set;

/**
 * Has a request in a mailbox answered: by the C++ of {@code pyjvm_torch.jvm.speedups} if that is
 * there and knows the call, and otherwise by Python.
 */
public final class Callback implements Runnable {
  private final Runnable python;
  private volatile long responder;
  private volatile Set<Thread> refused = Set.of();

  public Callback(Runnable python) {
    this.python = python;
  }

  /** Python keeps the responder at this address alive for as long as its own callback. */
  public void prefer(String library, long address) {
    System.load(library);
    responder = address;
  }

  /**
   * Refuses the other threads that are running now, and waits for a call that is under way. One
   * that was in Python when it ended would crash the process.
   */
  public void closeToOtherThreads() {
    Set<Thread> others = Thread.getAllStackTraces().keySet();
    others.remove(Thread.currentThread());
    refused = others;
    synchronized (this) {
      // To get this lock is the wait.
    }
  }

  @Override
  public synchronized void run() {
    if (refused.contains(Thread.currentThread())) {
      throw new IllegalStateException(
          "Python is exiting, so no model can run. Stop this thread before the program ends.");
    }
    if (responder == 0 || !answer(responder)) {
      python.run();
    }
  }

  private static native boolean answer(long responder);
}
