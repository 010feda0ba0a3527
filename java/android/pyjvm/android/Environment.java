package pyjvm.android;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.runner.JUnitCore;
import org.junit.runner.Result;

/**
 * A running Android application for Python to call into. Robolectric sets one up only around a
 * test, so this runs a test that waits.
 */
public final class Environment implements Executor {
  private static final int PATIENCE_SECONDS = 2;
  private static final Runnable CLOSE = () -> {};
  private static volatile Environment opening;

  private final CompletableFuture<ClassLoader> sandbox = new CompletableFuture<>();
  private final BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
  private final Thread thread = new Thread(this::run, "android");
  private final Thread python = Thread.currentThread();
  private volatile Thread main;
  private volatile boolean isInTask;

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

  /** Runs a task on Android's main thread. */
  @Override
  public void execute(Runnable task) {
    tasks.add(task);
  }

  public boolean isMainThread() {
    return Thread.currentThread() == main;
  }

  /** False if the main thread is stuck in a task, as after a test's timeout. */
  public boolean becomesIdle() throws InterruptedException {
    CountDownLatch idle = new CountDownLatch(1);
    execute(idle::countDown);
    return idle.await(PATIENCE_SECONDS, TimeUnit.SECONDS);
  }

  /** Returns false if the main thread stays stuck. It may then be called again. */
  public boolean close() throws InterruptedException {
    if (thread.isAlive() && !becomesIdle()) {
      main.interrupt();
      if (!becomesIdle() && isInTask) {
        return false;
      }
    }
    tasks.add(CLOSE);
    thread.join();
    return true;
  }

  /** Whether the application that is starting is for Python. */
  public static boolean isOpening() {
    return opening != null && !opening.sandbox.isDone();
  }

  /** Whether the test can go on only when the calling thread does. */
  public static boolean isTestsThread() {
    return opening.isMainThread() || Thread.currentThread() == opening.python;
  }

  /** Whether the test is in a call of the app's that waits, perhaps for the calling thread. */
  public static boolean isTestWaiting() {
    Thread caller = opening.isInTask ? opening.main : opening.python;
    return caller.getState() != Thread.State.RUNNABLE;
  }

  /** Public because its caller is in the sandbox's class loader. */
  public static void hold(ClassLoader loader) throws InterruptedException {
    Environment environment = opening;
    environment.main = Thread.currentThread();
    environment.sandbox.complete(loader);
    for (Runnable task; (task = environment.tasks.take()) != CLOSE; ) {
      environment.isInTask = true;
      task.run();
      environment.isInTask = false;
    }
  }

  private void run() {
    try {
      Result result = JUnitCore.runClasses(Class.forName("pyjvm.screen.WaitingTest"));
      result
          .getFailures()
          .forEach(failure -> sandbox.completeExceptionally(failure.getException()));
      sandbox.completeExceptionally(new IllegalStateException("Robolectric ran no test"));
    } catch (Throwable thrown) {
      sandbox.completeExceptionally(thrown);
    }
  }
}
