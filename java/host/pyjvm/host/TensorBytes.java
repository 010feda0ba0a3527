package pyjvm.host;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;

/**
 * Copies a tensor's whole buffer, whatever its position and limit, and leaves those as they are.
 */
final class TensorBytes {
  private TensorBytes() {}

  /** Writes at the position of {@code bytes}, which does not move. */
  static void copyOut(Buffer tensor, ByteBuffer bytes) {
    copy(tensor.duplicate().clear(), viewLike(tensor, bytes));
  }

  static void copyIn(ByteBuffer bytes, Buffer tensor) {
    copy(viewLike(tensor, bytes), tensor.duplicate().clear());
  }

  private static Buffer viewLike(Buffer tensor, ByteBuffer bytes) {
    ByteBuffer slice = bytes.slice().order(ByteOrder.nativeOrder());
    Buffer view = slice;
    if (tensor instanceof FloatBuffer) {
      view = slice.asFloatBuffer();
    } else if (tensor instanceof IntBuffer) {
      view = slice.asIntBuffer();
    } else if (tensor instanceof LongBuffer) {
      view = slice.asLongBuffer();
    } else if (tensor instanceof DoubleBuffer) {
      view = slice.asDoubleBuffer();
    }
    return view.limit(tensor.capacity());
  }

  private static void copy(Buffer from, Buffer to) {
    if (from instanceof FloatBuffer) {
      ((FloatBuffer) to).put((FloatBuffer) from);
    } else if (from instanceof IntBuffer) {
      ((IntBuffer) to).put((IntBuffer) from);
    } else if (from instanceof LongBuffer) {
      ((LongBuffer) to).put((LongBuffer) from);
    } else if (from instanceof DoubleBuffer) {
      ((DoubleBuffer) to).put((DoubleBuffer) from);
    } else {
      ((ByteBuffer) to).put((ByteBuffer) from);
    }
  }
}
