package pyjvm.golden;

import java.util.Arrays;
import java.util.BitSet;

/** Compares two runs of numbers of one shape and dtype. */
final class Numbers {
  private static final double FLOAT16_RTOL = 1e-2;
  private static final double FLOAT32_RTOL = 1e-4;
  private static final double FLOAT64_RTOL = 1e-7;

  /** Dequantising rounds, so equal codes may give floats that are this share of a step apart. */
  private static final double STEP_SLACK = 0.01;

  private final Elements actual;
  private final Elements expected;
  private final Tolerance tolerance;
  private final int count;

  Numbers(Elements actual, Elements expected, Tolerance tolerance) {
    this.actual = actual;
    this.expected = expected;
    this.tolerance = tolerance;
    count = expected.count;
  }

  /** The index of the worst element and what is wrong with it, or null if all is well. */
  String fault() {
    if (tolerance.within != null) {
      return expected.isBool() ? null : outside(tolerance.within[0], tolerance.within[1]);
    }
    if (beyond(0).isEmpty()) {
      return null;
    }
    boolean hasRowRule = tolerance.topK != null || tolerance.cosine != null;
    return expected.isFloating() && (hasRowRule || tolerance.boundsRms())
        ? byGroups()
        : byElements();
  }

  /** Zero where two elements are the same, NaN included, and infinite where only one is finite. */
  private double error(int index) {
    double found = actual.real(index);
    double wanted = expected.real(index);
    double error = Math.abs(found - wanted);
    if (!expected.isFloating()) {
      // Doubles cannot tell large neighbouring integers apart.
      return actual.whole(index) == expected.whole(index) ? 0 : Math.max(error, 1);
    }
    if (found == wanted || (Double.isNaN(found) && Double.isNaN(wanted))) {
      return 0;
    }
    return Double.isNaN(error) ? Double.POSITIVE_INFINITY : error;
  }

  private BitSet beyond(double limit) {
    BitSet wrong = new BitSet();
    for (int i = 0; i < count; i++) {
      wrong.set(i, error(i) > limit);
    }
    return wrong;
  }

  private String outside(double low, double high) {
    BitSet outside = new BitSet();
    for (int i = 0; i < count; i++) {
      double value = actual.real(i);
      outside.set(i, !(low <= value && value <= high) || Double.isInfinite(value));
    }
    if (outside.isEmpty()) {
      return null;
    }
    int first = outside.nextSetBit(0);
    return Text.format(
        "%s: expected a finite value from %s to %s, got %s. Values outside: %d of %d.",
        index(first, expected.shape),
        Text.number(low, 7),
        Text.number(high, 7),
        actual.show(first),
        outside.cardinality(),
        count);
  }

  private String byElements() {
    if (tolerance.step != null && (expected.isFloating() || expected.isBytes())) {
      return bySteps(tolerance.step);
    }
    Scales scales = new Scales(expected, tolerance.perChannel);
    BitSet wrong = new BitSet();
    for (int i = 0; i < count; i++) {
      double error = error(i);
      wrong.set(i, error > allowed(i, scales) || Double.isInfinite(error));
    }
    double share = tolerance.step == null && tolerance.share != null ? tolerance.share : 0;
    if (wrong.cardinality() <= share * count) {
      wrong = beyond(Double.MAX_VALUE);
    }
    if (wrong.isEmpty()) {
      return null;
    }
    int worst = worst(wrong);
    if (!expected.isFloating() || Double.isInfinite(error(worst))) {
      return report(wrong, "");
    }
    return report(wrong, ", where " + Text.number(allowed(worst, scales), 3) + " is allowed");
  }

  private double allowed(int index, Scales scales) {
    if (!expected.isFloating()) {
      return 0;
    }
    double rtol = tolerance.rtol == null ? defaultRtol() : tolerance.rtol;
    double atol = tolerance.atol == null ? 0 : tolerance.atol;
    return atol + (rtol + tolerance.rounding) * scales.size(index);
  }

  private double defaultRtol() {
    if (expected.dtype.equals("float16")) {
      return FLOAT16_RTOL;
    }
    return expected.dtype.equals("float64") ? FLOAT64_RTOL : FLOAT32_RTOL;
  }

  private String bySteps(double step) {
    Scales scales = new Scales(expected, tolerance.perChannel);
    BitSet wrong = new BitSet();
    for (int i = 0; i < count; i++) {
      double rounding = expected.isFloating() ? tolerance.rounding * scales.size(i) : 0;
      wrong.set(i, error(i) > (tolerance.steps + STEP_SLACK) * step + rounding);
    }
    if (!wrong.isEmpty()) {
      String steps = Text.number(error(worst(wrong)) / step, 3);
      String size = Text.number(step, 3);
      return report(
          wrong, Text.format(", or %s steps of %s (limit: %d)", steps, size, tolerance.steps));
    }
    BitSet moved = beyond(STEP_SLACK * step);
    if (tolerance.share != null && moved.cardinality() > tolerance.share * count) {
      return report(moved, ", and a share of " + Text.number(tolerance.share, 3) + " may differ");
    }
    return null;
  }

  /** By the rules that look at rows, at channels or at the whole. */
  private String byGroups() {
    BitSet notFinite = beyond(Double.MAX_VALUE);
    if (!notFinite.isEmpty()) {
      return report(notFinite, "");
    }
    Rows rows = new Rows(actual, expected);
    String fault = tolerance.topK == null ? null : rows.topK(tolerance.topK);
    if (fault == null && tolerance.cosine != null) {
      fault = rows.cosine(tolerance.cosine);
    }
    if (fault == null && tolerance.boundsRms()) {
      double[] errors = new double[count];
      for (int i = 0; i < count; i++) {
        errors[i] = error(i);
      }
      fault = new RmsErrors(errors, expected.shape).fault(tolerance);
    }
    boolean bounded = tolerance.rtol != null || tolerance.atol != null || tolerance.step != null;
    return fault == null && bounded ? byElements() : fault;
  }

  private int worst(BitSet wrong) {
    int worst = wrong.nextSetBit(0);
    for (int i = worst; i >= 0; i = wrong.nextSetBit(i + 1)) {
      worst = error(i) > error(worst) ? i : worst;
    }
    return worst;
  }

  private String report(BitSet wrong, String limit) {
    int worst = worst(wrong);
    return Text.format(
        "%s: expected %s, got %s. Values that differ: %d of %d; the largest error is %s%s.",
        index(worst, expected.shape),
        expected.show(worst),
        actual.show(worst),
        wrong.cardinality(),
        count,
        Text.number(error(worst), 3),
        limit);
  }

  static String index(int flat, long[] shape) {
    long[] index = new long[shape.length];
    long rest = flat;
    for (int i = shape.length - 1; i >= 0; i--) {
      index[i] = rest % shape[i];
      rest /= shape[i];
    }
    return shape.length == 0 ? "" : Arrays.toString(index);
  }

  static double finiteOrZero(double value) {
    return Double.isNaN(value) || Double.isInfinite(value) ? 0 : value;
  }
}
