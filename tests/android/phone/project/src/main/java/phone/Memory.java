package phone;

import android.content.Context;
import java.io.*;
import java.nio.ByteBuffer;
import org.pytorch.*;
import org.pytorch.Module;

public class Memory {
  public static int array(int megabytes) {
    return new byte[megabytes << 20].length >> 20;
  }

  public static int direct(int megabytes) {
    return ByteBuffer.allocateDirect(megabytes << 20).capacity() >> 20;
  }

  public static byte[] arrayOfADirectBuffer() {
    return ByteBuffer.allocateDirect(8).array();
  }

  /** Reads the asset in blocks, while most of the heap is in use. Returns its last byte. */
  public static int stream(Context context, String name) throws IOException {
    byte[] held = new byte[220 << 20];
    int last = 0;
    try (InputStream in = context.getAssets().open(name)) {
      for (int count; (count = in.read(held, 0, 1 << 20)) > 0; ) {
        last = held[count - 1];
      }
    }
    return last;
  }

  /** Calls the model twice, while most of the heap is in use. */
  public static float mean(Context context) {
    byte[] held = new byte[220 << 20];
    Module model = LiteModuleLoader.loadModuleFromAsset(context.getAssets(), "mean.ptl");
    long[] shape = {20 << 20};
    IValue input = IValue.from(Tensor.fromBlob(Tensor.allocateFloatBuffer(20 << 20), shape));
    model.forward(input);
    return model.forward(input).toTensor().getDataAsFloatArray()[0] + held[0];
  }
}
