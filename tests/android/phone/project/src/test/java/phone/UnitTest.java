package phone;

import org.junit.Test;

public class UnitTest {
  @Test
  public void mayNameAFileOfTheProject() {
    Loading.load("other/mean.ptl");
  }

  @Test
  public void failsOnTheHeap() {
    Memory.array(700);
  }
}
