package pyjvm.suite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import org.junit.Rule;
import org.junit.Test;
import org.pytorch.IValue;
import org.pytorch.MemoryFormat;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** A whole network, used as an app uses one. */
public class MobileNetTest {
  private static final long[] SHAPE = {1, 3, 224, 224};
  private static final int PIXELS = 224 * 224;

  @Rule public final Models models = new Models();

  @Test
  public void runsItsBundledInput() throws IOException {
    Module network = models.load("mobilenet_v2.ptl");
    IValue[] bundled = network.runMethod("get_all_bundled_inputs").toList();
    assertEquals(1, bundled.length);
    IValue[] arguments = bundled[0].toTuple();
    assertArrayEquals(SHAPE, arguments[0].toTensor().shape());
    assertArrayEquals(new long[] {1, 1000}, network.forward(arguments).toTensor().shape());
  }

  @Test
  public void logitsDependOnThePictureAndNotOnItsLayout() throws IOException {
    float[] planar = new float[3 * PIXELS];
    float[] interleaved = new float[3 * PIXELS];
    for (int i = 0; i < planar.length; i++) {
      planar[i] = (float) Math.sin(i / 9000.0);
      interleaved[i % PIXELS * 3 + i / PIXELS] = planar[i];
    }
    Module network = models.load("mobilenet_v2.ptl");
    float[] logits = logits(network, planar, MemoryFormat.CONTIGUOUS);
    assertArrayEquals(logits, logits(network, interleaved, MemoryFormat.CHANNELS_LAST), 1e-4f);

    Arrays.fill(planar, 0);
    float[] blank = logits(network, planar, MemoryFormat.CONTIGUOUS);
    float largest = 0;
    for (int i = 0; i < logits.length; i++) {
      largest = Math.max(largest, Math.abs(logits[i] - blank[i]));
    }
    assertTrue("The logits moved by only " + largest, largest > 0.1f);
  }

  private static float[] logits(Module network, float[] picture, MemoryFormat format) {
    IValue input = IValue.from(Tensor.fromBlob(picture, SHAPE, format));
    return network.forward(input).toTensor().getDataAsFloatArray();
  }
}
