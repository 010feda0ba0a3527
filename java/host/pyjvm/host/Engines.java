package pyjvm.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pytorch.IValue;

/** This JVM's engines: one for each runtime in use, started when first needed. */
public final class Engines {
  private static final List<String> IN_PROCESS = List.of();
  private static final Map<List<String>, List<String>> COMMANDS = new HashMap<>();
  private static final Map<List<String>, Engine> RUNNING = new HashMap<>();
  private static int threadCount;

  private Engines() {}

  /** As on a phone, the count is process-wide: it holds for every engine, now and later. */
  public static synchronized void setNumThreads(int count) {
    if (count < 1) {
      throw new IllegalArgumentException("Number of threads cannot be less than 1");
    }
    threadCount = count;
    RUNNING.values().stream().filter(Engine::isAlive).forEach(Engines::applyThreadCount);
  }

  static synchronized Engine get(Settings settings) {
    List<String> command = commandFor(settings);
    Engine engine = RUNNING.get(command);
    if (engine == null || !engine.isAlive()) {
      engine = command.isEmpty() ? new InProcessEngine() : new WorkerEngine(command);
      RUNNING.put(command, engine);
      applyThreadCount(engine);
    }
    return engine;
  }

  private static List<String> commandFor(Settings settings) {
    if (settings.runtime.equals("host") && Embedding.engineOffer() != null) {
      return IN_PROCESS;
    }
    return COMMANDS.computeIfAbsent(
        List.of(settings.runtime, settings.target), unused -> Launcher.workerCommand(settings));
  }

  private static void applyThreadCount(Engine engine) {
    if (threadCount > 0) {
      engine.request(Engine.SET_THREADS, 0, IValue.from(threadCount));
    }
  }
}
