package pyjvm.frame;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import org.pytorch.DType;
import org.pytorch.MemoryFormat;
import org.pytorch.Tensor;

/** The codes and limits of the frame format. The codes are those of PyTorch's own JNI layer. */
public final class Frames {
  /** In place of a kind: the items that follow each carry their own. */
  public static final byte MIXED = 0;

  public static final byte NULL = 1;
  public static final byte TENSOR = 2;
  public static final byte BOOL = 3;
  public static final byte LONG = 4;
  public static final byte DOUBLE = 5;
  public static final byte STRING = 6;
  public static final byte TUPLE = 7;
  public static final byte BOOL_LIST = 8;
  public static final byte LONG_LIST = 9;
  public static final byte DOUBLE_LIST = 10;
  public static final byte TENSOR_LIST = 11;
  public static final byte GENERIC_LIST = 12;
  public static final byte DICT_STRING_KEY = 13;
  public static final byte DICT_LONG_KEY = 14;

  public static final int MAX_DEPTH = 100;
  public static final int MAX_RANK = 32;
  public static final int MAX_BYTES = Integer.MAX_VALUE - 0xffff;

  private Frames() {}

  public static int elementSize(DType dtype) {
    if (dtype == DType.UINT8 || dtype == DType.INT8) {
      return 1;
    }
    return dtype == DType.INT32 || dtype == DType.FLOAT32 ? 4 : 8;
  }

  /** Like {@code Tensor.numel}, but it stops at 2^31 where that wraps around. */
  public static long elementCount(long[] shape) {
    long count = 1;
    for (long size : shape) {
      count = Math.min(count * Math.min(size, 1L << 31), 1L << 31);
    }
    return count;
  }

  /** The bytes, in native order, as the kind of buffer that holds this dtype. */
  public static Buffer view(ByteBuffer memory, DType dtype) {
    memory.order(ByteOrder.nativeOrder());
    switch (dtype) {
      case INT32:
        return memory.asIntBuffer();
      case FLOAT32:
        return memory.asFloatBuffer();
      case INT64:
        return memory.asLongBuffer();
      case FLOAT64:
        return memory.asDoubleBuffer();
      default:
        return memory;
    }
  }

  /** The {@code fromBlob} for this dtype. */
  public static Tensor tensor(Buffer view, DType dtype, long[] shape, MemoryFormat format) {
    switch (dtype) {
      case UINT8:
        return Tensor.fromBlobUnsigned((ByteBuffer) view, shape, format);
      case INT8:
        return Tensor.fromBlob((ByteBuffer) view, shape, format);
      case INT32:
        return Tensor.fromBlob((IntBuffer) view, shape, format);
      case FLOAT32:
        return Tensor.fromBlob((FloatBuffer) view, shape, format);
      case INT64:
        return Tensor.fromBlob((LongBuffer) view, shape, format);
      default:
        return Tensor.fromBlob((DoubleBuffer) view, shape, format);
    }
  }
}
