package app;

import static org.junit.Assert.assertEquals;

import android.graphics.Bitmap;
import java.util.List;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.ParameterizedRobolectricTestRunner;

@RunWith(ParameterizedRobolectricTestRunner.class)
public class WidthsTest {
  @ParameterizedRobolectricTestRunner.Parameter public int width;

  @ParameterizedRobolectricTestRunner.Parameters(name = "{0}")
  public static List<Integer> widths() {
    return List.of(1, 2);
  }

  @Test
  public void isKept() {
    assertEquals(width, Bitmap.createBitmap(width, 1, Bitmap.Config.ARGB_8888).getWidth());
  }
}
