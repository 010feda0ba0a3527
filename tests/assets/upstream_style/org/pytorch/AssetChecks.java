package org.pytorch;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;

import java.util.Collections;
import org.junit.Test;

/**
 * Written as PyTorch's own Android tests are: an abstract class in {@code org.pytorch} that knows
 * only upstream's names for assets and methods, and nothing of this project.
 */
public abstract class AssetChecks {
  private static final String FAMILIES =
      "activation blas_lapack comparison convolution distance_function dropout dynamic_quant"
          + " fused_quant general_quant linear loss_function nn_utils normalization other_math"
          + " padding pointwise pooling recurrent reduction sampling shuffle sparse spectral"
          + " static_quant tensor_creation tensor_general tensor_indexing tensor_typing"
          + " tensor_view torchscript_builtin torchscript_collection transformer vision_function";

  protected abstract Module loadModel(String assetName);

  private IValue call(String method, IValue... arguments) {
    return loadModel("android_api_module.ptl").runMethod(method, arguments);
  }

  private static IValue longs(long[] shape, MemoryFormat format, long... data) {
    return IValue.from(Tensor.fromBlob(data, shape, format));
  }

  @Test
  public void forwardGivesNull() {
    Tensor bytes = Tensor.fromBlob(Tensor.allocateByteBuffer(4), new long[] {4});
    assertTrue(loadModel("android_api_module.ptl").forward(IValue.from(bytes)).isNull());
  }

  @Test
  public void scalarsComeBack() {
    assertTrue(call("eqBool", IValue.from(true)).toBool());
    assertEquals(Long.MIN_VALUE, call("eqInt", IValue.from(Long.MIN_VALUE)).toLong());
    assertEquals(0.1, call("eqFloat", IValue.from(0.1)).toDouble(), 0);
    assertEquals("\u0436\u0443\u043a", call("eqStr", IValue.from("\u0436\u0443\u043a")).toStr());
    assertEquals("hohoho", call("str3Concat", IValue.from("ho")).toStr());
    assertTrue(call("optionalIntIsNone", IValue.optionalNull()).toBool());
    assertTrue(call("intEq0None", IValue.from(0L)).isNull());
  }

  @Test
  public void containersComeBack() {
    IValue byName = IValue.dictStringKeyFrom(Collections.singletonMap("k", IValue.from(3L)));
    assertEquals(3, call("eqDictStrKeyIntValue", byName).toDictStringKey().get("k").toLong());
    IValue byNumber = IValue.dictLongKeyFrom(Collections.singletonMap(8L, IValue.from(3L)));
    assertEquals(3, call("eqDictIntKeyIntValue", byNumber).toDictLongKey().get(8L).toLong());
    assertEquals(9, call("listIntSumReturnTuple", IValue.listFrom(4L, 5L)).toTuple()[1].toLong());
    IValue empty = IValue.listFrom(new long[0]);
    assertEquals(0, call("listIntSumReturnTuple", empty).toTuple()[0].toLongList().length);
  }

  @Test
  public void viewsHoldTheirOwnElements() {
    IValue scalar = longs(new long[0], MemoryFormat.CONTIGUOUS, 12);
    assertEquals(12, call("newEmptyShapeWithItem", scalar).toTensor().getDataAsLongArray()[0]);
    assertEquals(200, call("testAliasWithOffset").toTensorList()[1].getDataAsLongArray()[0]);
    assertArrayEquals(
        new long[] {100, 300}, call("testNonContiguous").toTensor().getDataAsLongArray());
  }

  @Test
  public void layoutsAreConverted() {
    IValue image = longs(new long[] {1, 2, 2, 1}, MemoryFormat.CHANNELS_LAST, 1, 7, 2, 8);
    assertArrayEquals(
        new long[] {1, 2, 7, 8}, call("contiguous", image).toTensor().getDataAsLongArray());
    IValue swap = longs(new long[] {2, 2, 1, 1}, MemoryFormat.CHANNELS_LAST, 0, 1, 1, 0);
    Tensor swapped = call("conv2d", image, swap, IValue.from(true)).toTensor();
    assertEquals(MemoryFormat.CHANNELS_LAST, swapped.memoryFormat());
    assertArrayEquals(new long[] {7, 1, 8, 2}, swapped.getDataAsLongArray());
  }

  @Test(expected = IllegalArgumentException.class)
  public void anUnknownMethodThrows() {
    call("noSuchMethod");
  }

  @Test
  public void mobileNetRunsItsBundledInput() {
    Module network = loadModel("mobilenet_v2.ptl");
    IValue picture = network.runMethod("get_all_bundled_inputs").toList()[0].toTuple()[0];
    assertEquals(1000, network.forward(picture).toTensor().numel());
  }

  @Test
  public void everyFamilyRunsWithNoArguments() {
    for (String family : FAMILIES.split(" ")) {
      assertNotNull(loadModel(family + "_ops.ptl").forward());
    }
  }
}
