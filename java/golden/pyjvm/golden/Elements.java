package pyjvm.golden;

import java.lang.reflect.Array;
import java.util.Locale;
import org.pytorch.IValue;
import org.pytorch.MemoryFormat;
import org.pytorch.Tensor;

/** The numbers of a tensor, a typed list or a scalar, read in logical order. */
final class Elements {
  final String dtype;
  final long[] shape;
  final int count;

  /** An array of primitives, in memory order. */
  private final Object data;

  /** How many values each position has side by side in memory: 1 unless channels come last. */
  private final int channels;

  private final int positions;

  private Elements(String dtype, long[] shape, Object data, int channelDimension) {
    this.dtype = dtype;
    this.shape = shape;
    this.data = data;
    count = Array.getLength(data);
    channels = channelDimension < 0 ? 1 : (int) shape[channelDimension];
    long product = 1;
    for (int i = channelDimension + 1; i < shape.length; i++) {
      product *= shape[i];
    }
    positions = (int) product;
  }

  /** Returns null for a value of any other kind. */
  static Elements of(IValue value) {
    if (value.isTensor()) {
      return of(value.toTensor());
    }
    // A script's floats mostly come from float32 tensors, so they get that tolerance.
    if (value.isDouble()) {
      return scalar("float32", new double[] {value.toDouble()});
    }
    if (value.isDoubleList()) {
      return list("float32", value.toDoubleList());
    }
    if (value.isLong()) {
      return scalar("int64", new long[] {value.toLong()});
    }
    if (value.isLongList()) {
      return list("int64", value.toLongList());
    }
    if (value.isBool()) {
      return scalar("bool", new boolean[] {value.toBool()});
    }
    return value.isBoolList() ? list("bool", value.toBoolList()) : null;
  }

  private static Elements scalar(String dtype, Object data) {
    return new Elements(dtype, new long[0], data, -1);
  }

  private static Elements list(String dtype, Object data) {
    return new Elements(dtype, new long[] {Array.getLength(data)}, data, -1);
  }

  private static Elements of(Tensor tensor) {
    long[] shape = tensor.shape();
    int channelDimension = -1;
    if (tensor.memoryFormat() != MemoryFormat.CONTIGUOUS) {
      int spatialRank = tensor.memoryFormat() == MemoryFormat.CHANNELS_LAST ? 2 : 3;
      channelDimension = Math.max(-1, shape.length - spatialRank - 1);
    }
    String dtype = tensor.dtype().name().toLowerCase(Locale.ROOT);
    return new Elements(dtype, shape, data(tensor), channelDimension);
  }

  private static Object data(Tensor tensor) {
    switch (tensor.dtype()) {
      case UINT8:
        return tensor.getDataAsUnsignedByteArray();
      case INT8:
        return tensor.getDataAsByteArray();
      case INT32:
        return tensor.getDataAsIntArray();
      case INT64:
        return tensor.getDataAsLongArray();
      case FLOAT32:
        return tensor.getDataAsFloatArray();
      default:
        return tensor.getDataAsDoubleArray();
    }
  }

  boolean isFloating() {
    return data instanceof float[] || data instanceof double[];
  }

  boolean isBytes() {
    return data instanceof byte[];
  }

  boolean isBool() {
    return data instanceof boolean[];
  }

  double real(int index) {
    if (data instanceof float[]) {
      return ((float[]) data)[offset(index)];
    }
    return data instanceof double[] ? ((double[]) data)[offset(index)] : (double) whole(index);
  }

  long whole(int index) {
    if (isBool()) {
      return ((boolean[]) data)[index] ? 1 : 0;
    }
    long value = Array.getLong(data, offset(index));
    return dtype.equals("uint8") ? value & 0xff : value;
  }

  String show(int index) {
    if (isFloating()) {
      return Text.number(real(index), 7);
    }
    return isBool() ? String.valueOf(whole(index) == 1) : String.valueOf(whole(index));
  }

  private int offset(int index) {
    if (channels == 1) {
      return index;
    }
    int inImage = index % (channels * positions);
    return index - inImage + inImage % positions * channels + inImage / positions;
  }
}
