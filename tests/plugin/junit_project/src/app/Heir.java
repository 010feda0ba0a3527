package app;

public class Heir extends Contract {
  @Override
  int value() {
    return 3;
  }
}
