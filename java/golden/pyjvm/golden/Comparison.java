package pyjvm.golden;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.pytorch.IValue;
import org.pytorch.Tensor;

/** Compares structure, then dtype and shape, then values, as the Python side does. */
final class Comparison {
  static final String ROOT = "result";
  private static final int SHOWN = 10;
  private static final String[] KINDS =
      ("Null Tensor Bool Long Double String Tuple BoolList LongList DoubleList TensorList"
              + " GenericList DictStringKey DictLongKey")
          .split(" ");

  private final Map<String, Tolerance> tolerancesByPath;
  private final List<String> mismatches = new ArrayList<>();

  private Comparison(Map<String, Tolerance> tolerancesByPath) {
    this.tolerancesByPath = tolerancesByPath;
  }

  /** One line for each part that differs; empty if none does. */
  static String describe(IValue actual, IValue expected, Map<String, Tolerance> tolerancesByPath) {
    Comparison comparison = new Comparison(tolerancesByPath);
    comparison.value(actual, expected, ROOT, Tolerance.DEFAULT);
    return firstOf(comparison.mismatches, "\n", "\n... and %d more.");
  }

  static String inside(String path, Object key) {
    return path + "[" + Text.key(key) + "]";
  }

  private void value(IValue actual, IValue expected, String path, Tolerance inherited) {
    Tolerance own = tolerancesByPath.get(path);
    Tolerance tolerance = own == null ? inherited : own;
    if (!kind(actual).equals(kind(expected))) {
      differ(path, "a " + kind(expected), "a " + kind(actual));
    } else if (expected.isString()) {
      String found = actual.toStr();
      String wanted = expected.toStr();
      if (!found.equals(wanted)) {
        differ(path, Text.excerpt(wanted, found), Text.excerpt(found, wanted));
      }
    } else if (expected.isDictStringKey()) {
      dict(actual.toDictStringKey(), expected.toDictStringKey(), path, tolerance);
    } else if (expected.isDictLongKey()) {
      dict(actual.toDictLongKey(), expected.toDictLongKey(), path, tolerance);
    } else if (expected.isTuple() || expected.isList() || expected.isTensorList()) {
      sequence(items(actual), items(expected), path, tolerance);
    } else if (!expected.isNull()) {
      numbers(Elements.of(actual), Elements.of(expected), expected.isTensor(), path, tolerance);
    }
  }

  private <K> void dict(
      Map<K, IValue> actual, Map<K, IValue> expected, String path, Tolerance tolerance) {
    keysOnlyIn(expected, actual, path + ": missing keys: ");
    keysOnlyIn(actual, expected, path + ": unexpected keys: ");
    for (Map.Entry<K, IValue> entry : expected.entrySet()) {
      K key = entry.getKey();
      if (actual.containsKey(key)) {
        value(actual.get(key), entry.getValue(), inside(path, key), tolerance);
      }
    }
  }

  private <K> void keysOnlyIn(Map<K, IValue> map, Map<K, IValue> other, String lead) {
    List<String> names = new ArrayList<>();
    for (K key : map.keySet()) {
      if (!other.containsKey(key)) {
        names.add(Text.key(key));
      }
    }
    if (!names.isEmpty()) {
      Collections.sort(names);
      mismatches.add(lead + firstOf(names, ", ", " and %d more") + ".");
    }
  }

  private void sequence(IValue[] actual, IValue[] expected, String path, Tolerance tolerance) {
    if (actual.length != expected.length) {
      differ(path, "length " + expected.length, actual.length);
      return;
    }
    for (int i = 0; i < expected.length; i++) {
      value(actual[i], expected[i], inside(path, i), tolerance);
    }
  }

  private void numbers(
      Elements actual, Elements expected, boolean isTensor, String path, Tolerance tolerance) {
    if (!actual.dtype.equals(expected.dtype)) {
      differ(path, "dtype " + expected.dtype, actual.dtype);
    } else if (Arrays.equals(actual.shape, expected.shape)) {
      String fault = new Numbers(actual, expected, tolerance).fault();
      if (fault != null) {
        mismatches.add(path + fault);
      }
    } else if (isTensor) {
      differ(path, "shape " + Arrays.toString(expected.shape), Arrays.toString(actual.shape));
    } else {
      differ(path, "length " + expected.count, actual.count);
    }
  }

  private void differ(String path, String expected, Object actual) {
    mismatches.add(path + ": expected " + expected + ", got " + actual + ".");
  }

  private static String firstOf(List<String> items, String separator, String restPattern) {
    int shown = Math.min(SHOWN, items.size());
    String rest = shown < items.size() ? Text.format(restPattern, items.size() - shown) : "";
    return Text.join(separator, items.subList(0, shown)) + rest;
  }

  private static IValue[] items(IValue value) {
    if (!value.isTensorList()) {
      return value.isTuple() ? value.toTuple() : value.toList();
    }
    Tensor[] tensors = value.toTensorList();
    IValue[] items = new IValue[tensors.length];
    for (int i = 0; i < items.length; i++) {
      items[i] = IValue.from(tensors[i]);
    }
    return items;
  }

  /** IValue keeps its type code private. */
  private static String kind(IValue value) {
    boolean[] answers = {
      value.isNull(),
      value.isTensor(),
      value.isBool(),
      value.isLong(),
      value.isDouble(),
      value.isString(),
      value.isTuple(),
      value.isBoolList(),
      value.isLongList(),
      value.isDoubleList(),
      value.isTensorList(),
      value.isList(),
      value.isDictStringKey(),
      value.isDictLongKey()
    };
    int code = 0;
    while (!answers[code]) {
      code++;
    }
    return KINDS[code];
  }
}
