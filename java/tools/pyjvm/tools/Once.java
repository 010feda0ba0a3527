package pyjvm.tools;

import java.io.IOException;
import java.nio.charset.StandardCharsets;

/**
 * Runs a tool's main class with the arguments on standard input, which have a NUL between them. On
 * Windows, a command line or a file of arguments would lose the letters that the code page lacks.
 */
public final class Once {
  private Once() {}

  public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
    String request = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
    String[] words = request.isEmpty() ? new String[0] : request.split("\0", -1);
    Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, (Object) words);
  }
}
