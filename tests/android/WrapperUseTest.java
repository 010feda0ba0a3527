package in.acme;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import java.util.List;
import java.util.Map;
import org.junit.Test;
import org.pytorch.Tensor;

public class WrapperUseTest {
  @Test
  public void callsEveryMethodWithItsTypes() {
    String path = System.getProperty("pyjvm.assets") + "/" + EverythingModule.ASSET;
    try (EverythingModule model = EverythingModule.load(path)) {
      Tensor x = Tensor.fromBlob(new float[] {1, 2}, new long[] {2});
      String key = "a\"b */ \\" + "u0022 $x ${y} é☃";
      assertEquals(List.of(key), model.forward(x).get(key).item1);
      assertArrayEquals(
          new float[] {2, 4}, model.forward(x).get(key).item0.getDataAsFloatArray(), 0);
      assertArrayEquals(
          new float[] {3, 6}, model.forward(x, 3).get(key).item0.getDataAsFloatArray(), 0);

      EverythingModule.BoxesResult box = model.boxes(List.of(new long[] {5, 6}), Map.of(1L, "a"));
      assertArrayEquals(new double[] {5, 6}, box.topLeft, 0);
      assertEquals(1, box.default_);

      assertEquals(1.5, model.synchronized_(new EverythingModule.SynchronizedPair(true, 1.5)), 0);
      assertNull(model.synchronized_(new EverythingModule.SynchronizedPair(true, null)));
      model.close_(new Tensor[] {x});
    }
  }
}
