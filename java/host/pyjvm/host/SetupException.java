package pyjvm.host;

/** The machine or the settings are at fault, and not the model. A phone has no such exception. */
public final class SetupException extends IllegalStateException {
  private static final long serialVersionUID = 1L;

  SetupException(String message) {
    super(message);
  }

  SetupException(String message, Throwable cause) {
    super(message, cause);
  }
}
