package pyjvm.suite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.pytorch.MemoryFormat.CHANNELS_LAST;
import static org.pytorch.MemoryFormat.CHANNELS_LAST_3D;
import static org.pytorch.MemoryFormat.CONTIGUOUS;

import java.io.IOException;
import java.nio.Buffer;
import java.nio.LongBuffer;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.pytorch.DType;
import org.pytorch.IValue;
import org.pytorch.MemoryFormat;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** Tensors of each dtype, shape and memory format, on their way into a model and out of it. */
public class TensorTransferTest {
  private static final long[] PAIR = {2};
  private static final long[] IMAGE = {1, 2, 1, 3};
  private static final long[] VOLUME = {1, 2, 1, 1, 3};
  // The same two channels, (1, 2, 3) and (40, 50, 60), in the two orders.
  private static final long[] PLANAR = {1, 2, 3, 40, 50, 60};
  private static final long[] INTERLEAVED = {1, 40, 2, 50, 3, 60};

  @Rule public final Models models = new Models();
  private Module api;

  @Before
  public void load() throws IOException {
    api = models.load(Models.API);
  }

  @Test
  public void bytesStaySignedOrUnsigned() {
    byte[] bytes = {-128, 127};
    Tensor signed = call("eqTensor", Tensor.fromBlob(bytes, PAIR));
    assertEquals(DType.INT8, signed.dtype());
    assertArrayEquals(bytes, signed.getDataAsByteArray());
    Tensor unsigned = call("eqTensor", Tensor.fromBlobUnsigned(bytes, PAIR));
    assertEquals(DType.UINT8, unsigned.dtype());
    assertArrayEquals(bytes, unsigned.getDataAsUnsignedByteArray());

    Tensor item = Tensor.fromBlobUnsigned(new byte[] {-1}, new long[] {1});
    assertLongs(call("newEmptyShapeWithItem", item), new long[0], CONTIGUOUS, 255);
  }

  @Test
  public void integers() {
    int[] ints = {Integer.MIN_VALUE, Integer.MAX_VALUE};
    assertArrayEquals(ints, call("eqTensor", Tensor.fromBlob(ints, PAIR)).getDataAsIntArray());
    long[] longs = {Long.MIN_VALUE, Long.MAX_VALUE};
    assertLongs(call("eqTensor", Tensor.fromBlob(longs, PAIR)), PAIR, CONTIGUOUS, longs);
  }

  @Test
  public void floatingPoint() {
    float[] floats = {Float.MIN_VALUE, Float.NaN};
    assertArrayEquals(
        floats, call("eqTensor", Tensor.fromBlob(floats, PAIR)).getDataAsFloatArray(), 0);
    double[] doubles = {0.1, Double.NEGATIVE_INFINITY};
    Tensor result = call("eqTensor", Tensor.fromBlob(doubles, PAIR));
    assertArrayEquals(doubles, result.getDataAsDoubleArray(), 0);
  }

  @Test
  public void scalarsAndEmptyTensors() {
    long[] scalar = {};
    assertLongs(call("eqTensor", Tensor.fromBlob(new long[] {9}, scalar)), scalar, CONTIGUOUS, 9);
    long[] empty = {0, 3};
    assertLongs(call("eqTensor", Tensor.fromBlob(new long[0], empty)), empty, CONTIGUOUS);
  }

  @Test
  public void aBufferIsReadFromItsStartAtEachCall() {
    LongBuffer buffer = Tensor.allocateLongBuffer(2).put(1).put(2);
    Tensor tensor = Tensor.fromBlob(buffer, PAIR);
    assertLongs(call("eqTensor", tensor), PAIR, CONTIGUOUS, 1, 2);
    ((Buffer) buffer.put(0, 7)).position(1);
    assertLongs(call("eqTensor", tensor), PAIR, CONTIGUOUS, 7, 2);
  }

  @Test
  public void aModelWritesIntoTheCallersBuffer() throws IOException {
    LongBuffer buffer = Tensor.allocateLongBuffer(2).put(1).put(-4);
    IValue shared = IValue.from(Tensor.fromBlob(buffer, PAIR));
    models.load("tensor_general_ops.ptl").runMethod("doubleInPlace", shared);
    assertEquals(2, buffer.get(0));
    assertEquals(-8, buffer.get(1));
  }

  @Test
  public void aDtypeThatJavaLacksIsRefused() throws IOException {
    Module casts = models.load("tensor_typing_ops.ptl");
    IValue numbers = IValue.from(Tensor.fromBlob(PLANAR, IMAGE));
    String message =
        assertThrows(IllegalArgumentException.class, () -> casts.runMethod("toBool", numbers))
            .getMessage();
    assertTrue(message, message.contains("is not supported on java side"));
  }

  @Test
  public void viewsStartAtTheirOffset() {
    Tensor[] views = api.runMethod("testAliasWithOffset").toTensorList();
    assertEquals(2, views.length);
    assertLongs(views[0], new long[0], CONTIGUOUS, 100);
    assertLongs(views[1], new long[0], CONTIGUOUS, 200);
  }

  @Test
  public void aStridedViewIsMadeDense() {
    assertLongs(api.runMethod("testNonContiguous").toTensor(), PAIR, CONTIGUOUS, 100, 300);
  }

  @Test
  public void channelsLast() {
    Tensor interleaved = Tensor.fromBlob(INTERLEAVED, IMAGE, CHANNELS_LAST);
    assertLongs(call("eqTensor", interleaved), IMAGE, CHANNELS_LAST, INTERLEAVED);
    assertLongs(call("contiguous", interleaved), IMAGE, CONTIGUOUS, PLANAR);
    Tensor planar = Tensor.fromBlob(PLANAR, IMAGE);
    assertLongs(call("contiguousChannelsLast", planar), IMAGE, CHANNELS_LAST, INTERLEAVED);
  }

  @Test
  public void channelsLast3d() {
    Tensor interleaved = Tensor.fromBlob(INTERLEAVED, VOLUME, CHANNELS_LAST_3D);
    assertLongs(call("contiguous", interleaved), VOLUME, CONTIGUOUS, PLANAR);
    Tensor planar = Tensor.fromBlob(PLANAR, VOLUME);
    assertLongs(call("contiguousChannelsLast3d", planar), VOLUME, CHANNELS_LAST_3D, INTERLEAVED);
  }

  @Test
  public void aTensorThatFitsBothFormatsIsReportedAsChannelsLast() {
    long[] grey = {1, 1, 2, 3};
    assertLongs(call("contiguous", Tensor.fromBlob(PLANAR, grey)), grey, CHANNELS_LAST, PLANAR);
  }

  @Test
  public void conv2dReadsAndWritesEitherFormat() {
    assertConvolves("conv2d", IMAGE, new long[] {2, 2, 1, 1}, CHANNELS_LAST);
  }

  @Test
  public void conv3dReadsAndWritesEitherFormat() {
    assertConvolves("conv3d", VOLUME, new long[] {2, 2, 1, 1, 1}, CHANNELS_LAST_3D);
  }

  private void assertConvolves(String method, long[] shape, long[] kernelShape, MemoryFormat last) {
    // The channels' sum, and the second less the first.
    IValue kernel = IValue.from(Tensor.fromBlob(new long[] {1, 1, -1, 1}, kernelShape));
    IValue planar = IValue.from(Tensor.fromBlob(PLANAR, shape));
    Tensor result = api.runMethod(method, planar, kernel, IValue.from(true)).toTensor();
    assertLongs(result, shape, last, 41, 39, 52, 48, 63, 57);

    IValue interleaved = IValue.from(Tensor.fromBlob(INTERLEAVED, shape, last));
    result = api.runMethod(method, interleaved, kernel, IValue.from(false)).toTensor();
    assertLongs(result, shape, CONTIGUOUS, 41, 52, 63, 39, 48, 57);
  }

  private Tensor call(String method, Tensor argument) {
    return api.runMethod(method, IValue.from(argument)).toTensor();
  }

  private static void assertLongs(Tensor actual, long[] shape, MemoryFormat format, long... data) {
    assertArrayEquals(shape, actual.shape());
    assertEquals(format, actual.memoryFormat());
    assertArrayEquals(data, actual.getDataAsLongArray());
  }
}
