import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.pytorch.engine.PtNDArray;
import ai.djl.pytorch.engine.PtNDManager;
import ai.djl.pytorch.engine.PtSymbolBlock;
import ai.djl.pytorch.jni.IValue;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;

/**
 * The loops of {@link Calls} on DJL, by its lowest public API. It needs a JVM of its own, because
 * it brings another libtorch. Each line of input names a model, a loop, what is added and a count.
 */
public final class DjlCalls {
  private DjlCalls() {}

  public static void main(String[] arguments) throws Exception {
    Map<String, Model> models = new HashMap<>();
    for (Scanner orders = new Scanner(System.in); orders.hasNext(); ) {
      String name = orders.next();
      if (!models.containsKey(name)) {
        models.put(name, Model.newInstance(name, "PyTorch"));
        models.get(name).load(Path.of(name));
      }
      PtSymbolBlock block = (PtSymbolBlock) models.get(name).getBlock();
      PtNDManager manager = (PtNDManager) models.get(name).getNDManager();
      boolean arrays = orders.next().equals("arrays");
      int added = orders.nextInt();
      int count = orders.nextInt();
      System.out.println(
          arrays ? arrays(block, manager, added, count) : tensors(block, manager, count));
    }
  }

  private static double arrays(PtSymbolBlock block, PtNDManager manager, float added, int count) {
    long start = System.nanoTime();
    for (int i = 0; i < count; i++) {
      try (NDArray input = manager.create(new float[] {i, 1, 2, 3});
          IValue argument = IValue.from((PtNDArray) input);
          IValue result = block.forward(argument);
          NDArray output = result.toTensor(manager)) {
        if (output.toFloatArray()[0] != i + added) {
          throw new AssertionError(output);
        }
      }
    }
    return (System.nanoTime() - start) / 1e9 / count;
  }

  private static double tensors(PtSymbolBlock block, PtNDManager manager, int count) {
    try (NDArray input = manager.create(new float[4])) {
      long start = System.nanoTime();
      for (int i = 0; i < count; i++) {
        try (IValue argument = IValue.from((PtNDArray) input);
            IValue result = block.forward(argument)) {
          result.toTensor(manager).close();
        }
      }
      return (System.nanoTime() - start) / 1e9 / count;
    }
  }
}
