package pyjvm.host;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;

/** Asks the Python that made this classpath how to start a worker. */
final class Launcher {
  private static final String RENEW =
      " Run `pyjvm-torch classpath` again, and use all that it prints.";

  private Launcher() {}

  /** Installs a release runtime on first use, with progress on standard error. */
  static List<String> workerCommand(Settings settings) {
    List<String> host = hostSettings();
    List<String> command =
        List.of(host.get(0), host.get(1), "toolchain.launch", settings.runtime, settings.target);
    try {
      Process process = builder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
      process.getOutputStream().close();
      List<String> output = words(process.getInputStream());
      List<String> answer = output.subList(1, output.size());
      if (process.onExit().join().exitValue() == 0 && !answer.isEmpty()) {
        return answer;
      }
      throw new SetupException(
          answer.isEmpty() ? host.get(0) + " cannot run pyjvm-torch." + RENEW : answer.get(0));
    } catch (IOException e) {
      throw new SetupException("Cannot run " + host.get(0) + "." + RENEW, e);
    }
  }

  static ProcessBuilder builder(List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().put("PYJVM_TORCH_CACHE", hostSettings().get(2));
    return builder;
  }

  /** The target that this classpath was made for, if it was made for one. */
  static Optional<String> classpathTarget() {
    return Optional.of(hostSettings().get(3)).filter(target -> !target.isEmpty());
  }

  /**
   * The Python, our boot script, the cache and the target, as {@code pyjvm_torch.toolchain.host}
   * wrote them.
   */
  private static List<String> hostSettings() {
    InputStream resource = Launcher.class.getResourceAsStream("/pyjvm-torch.launch");
    if (resource == null) {
      throw new SetupException("The classpath lacks the folder with pyjvm-torch.launch." + RENEW);
    }
    try {
      return words(resource);
    } catch (IOException e) {
      throw new SetupException("Cannot read pyjvm-torch.launch." + RENEW, e);
    }
  }

  private static List<String> words(InputStream stream) throws IOException {
    try (stream) {
      return List.of(new String(stream.readAllBytes(), StandardCharsets.UTF_8).split("\0", -1));
    }
  }
}
