package pyjvm.host;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;

/** A worker's life: its start, its pipes and shared file, its output and its end. */
final class WorkerProcess {
  private static final String GREETING = "\0pyjvm-torch worker\0";
  private static final int OUTPUT_KEPT = 4000;
  private static final long WAKEFUL_NANOSECONDS = 100_000;

  private final Process process;
  private final DataOutputStream requests;
  private final DataInputStream replies;
  private final StringBuilder lastOutput = new StringBuilder();
  private final CompletableFuture<Void> outputEnded = new CompletableFuture<>();
  private final Thread killAtExit;
  private FileChannel shared;
  private volatile String obituary;

  private WorkerProcess(Process process) {
    this.process = process;
    requests = new DataOutputStream(process.getOutputStream());
    replies = new DataInputStream(process.getInputStream());
    killAtExit = new Thread(process::destroyForcibly);
    Runtime.getRuntime().addShutdownHook(killAtExit);
  }

  static WorkerProcess start(List<String> command) {
    CompletableFuture<WorkerProcess> started = new CompletableFuture<>();
    // Linux kills the worker when the thread that started it ends, so that thread must outlive it.
    Thread keeper = new Thread(() -> keep(command, started), "pyjvm-torch worker");
    keeper.setDaemon(true);
    keeper.start();
    String failure =
        "The worker did not start with " + command.get(0) + ". That Python needs torch.";
    WorkerProcess worker;
    try {
      worker = started.join();
    } catch (CompletionException e) {
      throw new SetupException(failure, e.getCause());
    }
    try {
      worker.readGreeting();
    } catch (IOException e) {
      throw new SetupException(failure + " It " + worker.bury(), e);
    }
    return worker;
  }

  private static void keep(List<String> command, CompletableFuture<WorkerProcess> started) {
    try {
      WorkerProcess worker = new WorkerProcess(Launcher.builder(command).start());
      started.complete(worker);
      worker.forwardOutput();
    } catch (IOException | RuntimeException e) {
      started.completeExceptionally(e);
    }
  }

  private void forwardOutput() throws IOException {
    char[] chunk = new char[4096];
    try (Reader output = new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8)) {
      for (int count = output.read(chunk); count >= 0; count = output.read(chunk)) {
        System.err.print(new String(chunk, 0, count));
        synchronized (lastOutput) {
          lastOutput
              .append(chunk, 0, count)
              .delete(0, Math.max(0, lastOutput.length() - OUTPUT_KEPT));
        }
      }
    } finally {
      outputEnded.complete(null);
    }
  }

  /** Python's start-up hooks may print before the worker takes standard output for itself. */
  private void readGreeting() throws IOException {
    for (int matched = 0; matched < GREETING.length(); ) {
      byte next = replies.readByte();
      matched = next == GREETING.charAt(matched) ? matched + 1 : 0;
    }
    byte[] name = new byte[replies.readInt()];
    replies.readFully(name);
    Path path = Path.of(new String(name, StandardCharsets.UTF_8));
    shared =
        path.startsWith("/proc")
            ? FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)
            : FileChannel.open(
                path,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
  }

  /** Tells the worker of a request in the shared file, and waits for the size of its reply. */
  int ring(int requestSize) throws IOException {
    requests.writeInt(requestSize);
    requests.flush();
    // To fall asleep and be woken takes several times as long as a small call.
    long start = System.nanoTime();
    while (replies.available() == 0 && System.nanoTime() - start < WAKEFUL_NANOSECONDS) {
      Thread.yield();
    }
    return replies.readInt();
  }

  ByteBuffer map(int size) {
    // A channel closes for good if an interrupted thread uses it.
    boolean interrupted = Thread.interrupted();
    try {
      return shared.map(FileChannel.MapMode.READ_WRITE, 0, size);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  boolean isAlive() {
    if (obituary == null && !process.isAlive()) {
      bury();
    }
    return obituary == null;
  }

  WorkerDiedException death(Exception symptom) {
    WorkerDiedException death =
        new WorkerDiedException(
            "The worker process died, and its modules with it; load them again. It " + bury());
    death.initCause(symptom);
    return death;
  }

  /** Makes sure that the process is gone, frees what it held, and says how it ended. */
  private synchronized String bury() {
    if (obituary == null) {
      // A dying worker gets a moment to finish its last words.
      outputEnded.completeOnTimeout(null, 2, TimeUnit.SECONDS).join();
      process.onExit().completeOnTimeout(process, 2, TimeUnit.SECONDS).join();
      int status = process.destroyForcibly().onExit().join().exitValue();
      synchronized (lastOutput) {
        String output = lastOutput.toString().strip();
        obituary =
            "ended with status "
                + status
                + (status > 128 ? " (signal " + (status - 128) + ")" : "")
                + (output.isEmpty() ? " and no output." : ". Its last output:\n" + output);
      }
      release();
    }
    return obituary;
  }

  private void release() {
    try {
      if (shared != null) {
        shared.close();
      }
      Runtime.getRuntime().removeShutdownHook(killAtExit);
    } catch (IOException | IllegalStateException e) {
      // Nothing more can be freed, or the JVM is on its way out.
    }
  }
}
