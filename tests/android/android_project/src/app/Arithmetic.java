package app;

public final class Arithmetic {
  public static int times(int a, int b) {
    return a * b;
  }
}
