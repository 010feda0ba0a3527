package pyjvm.suite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.pytorch.IValue;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** Each kind of IValue, on its way into a model and out of it. */
public class ValueTransferTest {
  @Rule public final Models models = new Models();
  private Module api;

  @Before
  public void load() throws IOException {
    api = models.load(Models.API);
  }

  @Test
  public void none() {
    Tensor any = Tensor.fromBlob(new float[] {1}, new long[] {1});
    assertTrue(api.forward(IValue.from(any)).isNull());
    assertTrue(api.runMethod("optionalIntIsNone", IValue.optionalNull()).toBool());
    assertFalse(api.runMethod("optionalIntIsNone", IValue.from(0L)).toBool());
    assertTrue(api.runMethod("intEq0None", IValue.from(0L)).isNull());
    assertEquals(-6, api.runMethod("intEq0None", IValue.from(-6L)).toLong());
  }

  @Test
  public void booleans() {
    assertTrue(api.runMethod("eqBool", IValue.from(true)).toBool());
    assertFalse(api.runMethod("eqBool", IValue.from(false)).toBool());
  }

  @Test
  public void longsKeepAllTheirBits() {
    for (long value : new long[] {0, -1, (1L << 53) + 1, Long.MAX_VALUE, Long.MIN_VALUE}) {
      assertEquals(value, api.runMethod("eqInt", IValue.from(value)).toLong());
    }
  }

  @Test
  public void doublesKeepAllTheirBits() {
    double[] values = {
      0.1, -0.0, Double.MIN_VALUE, Double.MAX_VALUE, Double.NEGATIVE_INFINITY, Double.NaN
    };
    for (double value : values) {
      double result = api.runMethod("eqFloat", IValue.from(value)).toDouble();
      assertEquals(Double.doubleToLongBits(value), Double.doubleToLongBits(result));
    }
  }

  @Test
  public void stringsOfEveryPlane() {
    for (String text : new String[] {"", "a \"b\"\n", "\u00e9\u6a21", "\ud83d\udd25"}) {
      assertEquals(text, api.runMethod("eqStr", IValue.from(text)).toStr());
      assertEquals(text + text + text, api.runMethod("str3Concat", IValue.from(text)).toStr());
    }
  }

  @Test
  public void aReturnedStringEndsAtItsFirstNul() {
    assertEquals("kept", api.runMethod("eqStr", IValue.from("kept\0lost")).toStr());
  }

  @Test
  public void tuplesNest() {
    IValue triple = IValue.tupleFrom(IValue.from(1L), IValue.from(20L), IValue.from(300L));
    IValue[] result = api.runMethod("tupleIntSumReturnTuple", triple).toTuple();
    assertEquals(2, result.length);
    assertEquals(20, result[0].toTuple()[1].toLong());
    assertEquals(321, result[1].toLong());
  }

  @Test
  public void longLists() {
    long[] values = {1L << 40, -3, 5};
    IValue[] result = api.runMethod("listIntSumReturnTuple", IValue.listFrom(values)).toTuple();
    assertArrayEquals(values, result[0].toLongList());
    assertEquals((1L << 40) + 2, result[1].toLong());
  }

  @Test
  public void anEmptyListKeepsItsType() {
    IValue result = api.runMethod("listIntSumReturnTuple", IValue.listFrom(new long[0]));
    assertArrayEquals(new long[0], result.toTuple()[0].toLongList());
    assertTrue(api.runMethod("listBoolConjunction", IValue.listFrom(new boolean[0])).toBool());
  }

  @Test
  public void boolLists() {
    IValue mixed = IValue.listFrom(false, true);
    assertFalse(api.runMethod("listBoolConjunction", mixed).toBool());
    assertTrue(api.runMethod("listBoolDisjunction", mixed).toBool());
  }

  @Test
  public void aBoolListComesBack() throws IOException {
    IValue signs = models.load(Models.COLLECTIONS).runMethod("signs", IValue.listFrom(3L, -3L));
    assertArrayEquals(new boolean[] {true, false}, signs.toBoolList());
  }

  @Test
  public void doubleLists() throws IOException {
    IValue values = IValue.listFrom(0.1, 1e300);
    IValue last = models.load(Models.COLLECTIONS).runMethod("floatAt", values, IValue.from(-1L));
    assertEquals(1e300, last.toDouble(), 0);
  }

  @Test
  public void tensorLists() throws IOException {
    long[] pair = {2};
    IValue rows =
        IValue.listFrom(
            Tensor.fromBlob(new int[] {1, 2}, pair), Tensor.fromBlob(new int[] {3, 4}, pair));
    Tensor stacked = models.load(Models.COLLECTIONS).runMethod("stack", rows).toTensor();
    assertArrayEquals(new int[] {1, 2, 3, 4}, stacked.getDataAsIntArray());
  }

  @Test
  public void containersNest() throws IOException {
    IValue words = IValue.listFrom(IValue.from("fig"), IValue.from("pear"));
    IValue table = IValue.dictStringKeyFrom(Collections.singletonMap("fruit", words));
    IValue found = models.load(Models.COLLECTIONS).runMethod("lookUp", table, IValue.from("fruit"));
    assertEquals(2, found.toList().length);
    assertEquals("pear", found.toList()[1].toStr());
  }

  @Test
  public void aDefaultIsFilledInAndAListIsPassedAsACopy() throws IOException {
    IValue sent = IValue.listFrom(1L, 2L);
    IValue result = models.load(Models.COLLECTIONS).runMethod("append", sent);
    assertArrayEquals(new long[] {1, 2, 7}, result.toLongList());
    assertArrayEquals(new long[] {1, 2}, sent.toLongList());
  }

  @Test
  public void aGenericListTakesTheTypeOfItsFirstElement() {
    IValue generic = IValue.listFrom(IValue.from(4L), IValue.from(5L));
    IValue result = api.runMethod("listIntSumReturnTuple", generic);
    assertArrayEquals(new long[] {4, 5}, result.toTuple()[0].toLongList());
  }

  @Test
  public void aReturnedListHasTheKindOfItsElements() throws IOException {
    Map<String, IValue> results = models.load(Models.COLLECTIONS).forward().toDictStringKey();
    assertArrayEquals(new double[] {2.5, 1.25, -0.5}, results.get("list sort").toDoubleList(), 0);
    assertEquals(3, results.get("list of tensors").toTensorList().length);
    assertEquals("p", results.get("list of str").toList()[0].toStr());
    assertThrows(IllegalStateException.class, () -> results.get("list sort").toList());
  }

  @Test
  public void dictsWithStringKeys() {
    Map<String, IValue> sent = new HashMap<>();
    sent.put("", IValue.from(1L));
    sent.put("\u6a21", IValue.from(Long.MIN_VALUE));
    Map<String, IValue> result =
        api.runMethod("eqDictStrKeyIntValue", IValue.dictStringKeyFrom(sent)).toDictStringKey();
    assertEquals(sent.keySet(), result.keySet());
    assertEquals(1, result.get("").toLong());
    assertEquals(Long.MIN_VALUE, result.get("\u6a21").toLong());
  }

  @Test
  public void dictsWithLongKeys() {
    IValue sent = IValue.dictLongKeyFrom(Collections.singletonMap(-1L << 40, IValue.from(7L)));
    Map<Long, IValue> result = api.runMethod("eqDictIntKeyIntValue", sent).toDictLongKey();
    assertEquals(Collections.singleton(-1L << 40), result.keySet());
    assertEquals(7, result.get(-1L << 40).toLong());
  }
}
