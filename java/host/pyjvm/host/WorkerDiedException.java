package pyjvm.host;

/** The worker process ended, and its modules with it. The next load starts another. */
public final class WorkerDiedException extends IllegalStateException {
  private static final long serialVersionUID = 1L;

  WorkerDiedException(String message) {
    super(message);
  }
}
