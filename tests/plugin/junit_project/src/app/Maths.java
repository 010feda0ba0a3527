package app;

/** Mentions MainActivity only here and in a string, so it does not reach it. */
public final class Maths {
  static final String CALLER = "MainActivity";

  public static int twice(int value) {
    if (value < 0) {
      throw new IllegalArgumentException("negative");
    }
    return 2 * value;
  }
}
