package app;

import static org.junit.Assert.assertEquals;

import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class ParametersTest {
  @Parameterized.Parameter public int[] values;

  /** An array's text differs from process to process. */
  @Parameterized.Parameters(name = "{index} {0}")
  public static Object[][] cases() {
    return new Object[][] {{new int[] {1}}, {new int[] {1, 2}}};
  }

  @Test
  public void single() {
    assertEquals(1, values.length);
  }
}
