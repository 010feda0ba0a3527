package pyjvm.android;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.junit.runner.JUnitCore;
import org.junit.runner.Result;

/**
 * A running Android application for Python to call into. Robolectric sets one up only around a
 * test, so this runs a test that waits.
 */
public final class Environment {
  private static volatile Environment opening;

  private final CompletableFuture<ClassLoader> sandbox = new CompletableFuture<>();
  private final CompletableFuture<Void> closed = new CompletableFuture<>();
  private final Thread thread = new Thread(this::run, "android");

  public Environment(ClassLoader project) {
    opening = this;
    thread.setContextClassLoader(project);
    thread.setDaemon(true);
    thread.start();
  }

  /** Waits for the application, and returns the loader of the classes that run in it. */
  public ClassLoader loader() throws Throwable {
    try {
      return sandbox.get();
    } catch (ExecutionException e) {
      throw e.getCause();
    }
  }

  public void close() throws InterruptedException {
    closed.complete(null);
    thread.join();
  }

  /** Public because its caller is in the sandbox's class loader. */
  public static void hold(ClassLoader loader) {
    Environment environment = opening;
    environment.sandbox.complete(loader);
    environment.closed.join();
  }

  private void run() {
    try {
      Result result = JUnitCore.runClasses(WaitingTest.class);
      result
          .getFailures()
          .forEach(failure -> sandbox.completeExceptionally(failure.getException()));
      sandbox.completeExceptionally(new IllegalStateException("Robolectric ran no test"));
    } catch (Throwable thrown) {
      sandbox.completeExceptionally(thrown);
    }
  }
}
