package pyjvm.suite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.pytorch.DType;
import org.pytorch.IValue;
import org.pytorch.Tensor;

/** What Tensor and IValue do with no model. */
public class ValueClassesTest {
  private static final long[] ONE = {1};

  @Test
  public void aTensorCopiesAnArrayAndSharesABuffer() {
    float[] array = {1};
    Tensor copied = Tensor.fromBlob(array, ONE);
    array[0] = 2;
    assertArrayEquals(new float[] {1}, copied.getDataAsFloatArray(), 0);

    FloatBuffer buffer = Tensor.allocateFloatBuffer(1);
    Tensor shared = Tensor.fromBlob(buffer, ONE);
    buffer.put(0, 2);
    assertArrayEquals(new float[] {2}, shared.getDataAsFloatArray(), 0);
  }

  @Test
  public void aBufferDecidesTheDtype() {
    assertEquals(DType.UINT8, Tensor.fromBlobUnsigned(Tensor.allocateByteBuffer(1), ONE).dtype());
    assertEquals(DType.INT8, Tensor.fromBlob(Tensor.allocateByteBuffer(1), ONE).dtype());
    assertEquals(DType.INT32, Tensor.fromBlob(Tensor.allocateIntBuffer(1), ONE).dtype());
    assertEquals(DType.INT64, Tensor.fromBlob(Tensor.allocateLongBuffer(1), ONE).dtype());
    assertEquals(DType.FLOAT32, Tensor.fromBlob(Tensor.allocateFloatBuffer(1), ONE).dtype());
    assertEquals(DType.FLOAT64, Tensor.fromBlob(Tensor.allocateDoubleBuffer(1), ONE).dtype());
  }

  @Test
  public void aTensorDescribesItself() {
    Tensor tensor = Tensor.fromBlob(new float[6], new long[] {2, 3});
    assertEquals(6, tensor.numel());
    assertEquals("Tensor([2, 3], dtype=torch.float32)", tensor.toString());
  }

  @Test
  public void aShapeMustFitTheData() {
    assertRefused(
        "Inconsistent data capacity:3 and shape number elements:2 shape:[1, 2]",
        () -> Tensor.fromBlob(new int[3], new long[] {1, 2}));
    assertRefused(
        "Shape elements must be non negative", () -> Tensor.fromBlob(new int[1], new long[] {-1}));
    assertRefused("Shape must be not null", () -> Tensor.fromBlob(new int[1], null));
    assertRefused("Data array must be not null", () -> Tensor.fromBlob((int[]) null, ONE));
  }

  @Test
  public void aBufferMustBeDirectAndInNativeOrder() {
    assertRefused(
        "Data buffer must be direct (java.nio.ByteBuffer#allocateDirect)",
        () -> Tensor.fromBlob(FloatBuffer.allocate(1), ONE));
    // Android and every desktop that torch runs on are little-endian.
    FloatBuffer swapped = ByteBuffer.allocateDirect(4).order(ByteOrder.BIG_ENDIAN).asFloatBuffer();
    assertRefused(
        "Data buffer must have native byte order (java.nio.ByteOrder#nativeOrder)",
        () -> Tensor.fromBlob(swapped, ONE));
  }

  @Test
  public void gettersNeverConvert() {
    Tensor floats = Tensor.fromBlob(new float[1], ONE);
    assertEquals(
        "Tensor of type Tensor_float32 cannot return data as double array.",
        assertThrows(IllegalStateException.class, floats::getDataAsDoubleArray).getMessage());
    assertThrows(IllegalStateException.class, IValue.from(1L)::toDouble);
    assertThrows(IllegalStateException.class, IValue.tupleFrom(IValue.from(floats))::toTensor);
    assertFalse(IValue.listFrom(floats).isList());
  }

  @Test
  public void aListHoldsOneKind() {
    assertRefused(
        "List must contain items of the same type",
        () -> IValue.listFrom(IValue.from(1L), IValue.from(1.0)));
  }

  private static void assertRefused(String message, ThrowingRunnable call) {
    assertEquals(message, assertThrows(IllegalArgumentException.class, call).getMessage());
  }
}
