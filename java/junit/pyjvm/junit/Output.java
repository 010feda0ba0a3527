package pyjvm.junit;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/**
 * A standard stream that holds what tests print. It stays installed between runs, since loggers
 * keep the stream that they first saw.
 */
final class Output extends OutputStream {
  static final Output OUT = new Output(System.out, System::setOut);
  static final Output ERR = new Output(System.err, System::setErr);

  private final PrintStream original;
  private final Runnable install;
  private final ByteArrayOutputStream held = new ByteArrayOutputStream();
  private boolean holding;

  private Output(PrintStream original, Consumer<PrintStream> setter) {
    this.original = original;
    PrintStream printer = new PrintStream(this, true, StandardCharsets.UTF_8);
    install = () -> setter.accept(printer);
  }

  synchronized void hold() {
    install.run();
    holding = true;
  }

  synchronized void release() {
    holding = false;
  }

  synchronized String take() {
    String text = held.toString(StandardCharsets.UTF_8);
    held.reset();
    return text;
  }

  @Override
  public void write(int value) {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public synchronized void write(byte[] bytes, int offset, int length) {
    if (holding) {
      held.write(bytes, offset, length);
    } else {
      original.write(bytes, offset, length);
      original.flush();
    }
  }
}
