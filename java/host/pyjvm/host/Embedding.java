package pyjvm.host;

import java.lang.reflect.Method;
import java.util.function.BiFunction;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/** What Python needs of a JVM that it hosts. */
public final class Embedding {
  private static volatile BiFunction<Long, IntConsumer, Runnable> offer;

  private static final ThreadLocal<Runnable> WHILE_WAITING =
      ThreadLocal.withInitial(() -> () -> {});

  private Embedding() {}

  /**
   * {@code check} is run often while this thread waits for a worker. If it throws, the call ends.
   */
  public static void runWhileThisThreadWaits(Runnable check) {
    WHILE_WAITING.set(check);
  }

  static Runnable whileWaiting() {
    return WHILE_WAITING.get();
  }

  /** Given a mailbox and its control address, {@code connect} returns what answers requests. */
  public static void offerEngine(BiFunction<Long, IntConsumer, Runnable> connect) {
    offer = connect;
  }

  public static BiFunction<Long, IntConsumer, Runnable> offered() {
    return offer;
  }

  /**
   * Null on a plain JVM. Robolectric loads our classes afresh, statics and all, so this asks the
   * system class loader's copy, and the offer is made of JDK types alone.
   */
  @SuppressWarnings("unchecked")
  static BiFunction<Long, IntConsumer, Runnable> engineOffer() {
    try {
      Class<?> original = ClassLoader.getSystemClassLoader().loadClass(Embedding.class.getName());
      return (BiFunction<Long, IntConsumer, Runnable>) original.getMethod("offered").invoke(null);
    } catch (ClassNotFoundException e) {
      return null;
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  /** Whether an orderly shutdown would have to wait for another thread. */
  public static boolean hasLingeringThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .anyMatch(thread -> !thread.isDaemon() && thread != Thread.currentThread());
  }

  /** Waits until no other thread is in a call of Python code, but no longer than this. */
  public static void awaitCallsOfPython(long milliseconds) throws InterruptedException {
    long deadline = System.nanoTime() + milliseconds * 1_000_000;
    while (isAnotherThreadInPython() && System.nanoTime() < deadline) {
      Thread.sleep(10);
    }
  }

  private static boolean isAnotherThreadInPython() {
    return Thread.getAllStackTraces().entrySet().stream()
        .filter(entry -> entry.getKey() != Thread.currentThread())
        .flatMap(entry -> Stream.of(entry.getValue()))
        .anyMatch(frame -> frame.getClassName().startsWith("org.jpype.proxy."));
  }

  /** The part of an orderly shutdown that comes after the waiting. */
  public static void runShutdownHooks() throws ReflectiveOperationException {
    Method shutdown = Class.forName("java.lang.Shutdown").getDeclaredMethod("shutdown");
    shutdown.setAccessible(true);
    shutdown.invoke(null);
  }
}
