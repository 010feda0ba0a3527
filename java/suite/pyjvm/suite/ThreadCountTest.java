package pyjvm.suite;

import static org.junit.Assert.assertThrows;

import java.io.IOException;
import java.io.InputStream;
import org.junit.After;
import org.junit.Rule;
import org.junit.Test;
import org.pytorch.LitePyTorchAndroid;
import pyjvm.golden.Golden;

/** The one test that needs {@code LitePyTorchAndroid}, which AARs before 2.1.0 lack. */
public class ThreadCountTest {
  @Rule public final Models models = new Models();

  @After
  public void useEveryCore() {
    LitePyTorchAndroid.setNumThreads(Runtime.getRuntime().availableProcessors());
  }

  @Test
  public void resultsHoldOnOneThread() throws IOException {
    LitePyTorchAndroid.setNumThreads(1);
    try (InputStream stored = AssetSource.open("mobilenet_v2.golden")) {
      Golden.read(stored).verify(models.load("mobilenet_v2.ptl"));
    }
  }

  @Test
  public void noThreadsIsRefused() {
    assertThrows(IllegalArgumentException.class, () -> LitePyTorchAndroid.setNumThreads(0));
  }
}
