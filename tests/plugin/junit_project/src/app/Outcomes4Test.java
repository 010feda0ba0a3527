package app;

import static org.junit.Assert.assertEquals;
import static org.junit.Assume.assumeTrue;

import org.junit.Ignore;
import org.junit.Test;

public class Outcomes4Test {
  @Test
  public void passes() {
    System.out.println("said by passes: é☃");
    assertEquals(4, Maths.twice(2));
  }

  @Test
  public void fails() {
    System.err.println("said by fails");
    assertEquals(5, Maths.twice(2));
  }

  @Test
  public void throwsFromTheApp() {
    Maths.twice(-1);
  }

  @Test(expected = IllegalArgumentException.class)
  public void expectsAnException() {
    Maths.twice(-1);
  }

  @Ignore("not today")
  @Test
  public void ignored() {}

  @Test
  public void assumes() {
    assumeTrue("no camera here", false);
  }

  @Test
  public void exits() {
    System.exit(0);
  }

  @Test
  public void swallowsAHalt() {
    try {
      java.util.function.IntConsumer halt = Runtime.getRuntime()::halt;
      halt.accept(0);
    } catch (SecurityException swallowed) {
      return;
    }
  }

  public static class StaticInside {
    @Test
    public void passes() {}
  }
}
