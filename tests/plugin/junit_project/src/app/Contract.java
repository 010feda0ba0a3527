package app;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public abstract class Contract {
  abstract int value();

  @Test
  public void isEven() {
    assertEquals(0, value() % 2);
  }
}
