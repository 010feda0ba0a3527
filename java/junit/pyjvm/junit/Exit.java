package pyjvm.junit;

/**
 * Takes the place of {@code System.exit}, which would end pytest too. Calls are redirected as
 * classes load, because Java 24 has no security manager that could refuse them.
 */
public final class Exit {
  private Exit() {}

  public static void exit(int status) {
    SecurityException refusal =
        new SecurityException("System.exit(" + status + ") was called, which would end pytest");
    Incidents.FAILURES.add(refusal);
    throw refusal;
  }

  public static void exit(Runtime runtime, int status) {
    exit(status);
  }

  public static void halt(Runtime runtime, int status) {
    exit(status);
  }
}
