package app;

import android.graphics.Color;
import android.util.Log;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.annotation.Config;

public class MisuseTest {
  @Test
  public void hasNoRunner() {
    Log.i("Tag", "colour " + Color.RED);
  }

  @RunWith(RobolectricTestRunner.class)
  @Config(sdk = 28)
  public static class OtherLevel {
    @Test
    public void asksForIt() {}
  }
}
