package pyjvm.golden;

import java.util.Arrays;

/** The checks that look along the last dimension. Each returns a fault, or null. */
final class Rows {
  private final Elements actual;
  private final Elements expected;
  private final long[] outerShape;
  private final int width;
  private final int count;

  Rows(Elements actual, Elements expected) {
    this.actual = actual;
    this.expected = expected;
    long[] shape = expected.shape;
    outerShape = Arrays.copyOf(shape, Math.max(0, shape.length - 1));
    width = shape.length == 0 ? 1 : (int) shape[shape.length - 1];
    count = expected.count / width;
  }

  String topK(int k) {
    String first = null;
    int wrong = 0;
    for (int row = 0; row < count; row++) {
      String fault = topK(row, Math.min(k, width));
      wrong += fault == null ? 0 : 1;
      first = first == null ? fault : first;
    }
    return first == null ? null : first + tally(wrong);
  }

  private String topK(int row, int k) {
    double[] scores = scores(expected, row);
    Integer[] found = best(scores(actual, row), k);
    Integer[] wanted = best(scores, k);
    for (int place = 0; place < k; place++) {
      // Places are judged by expected value, so that an exact tie may fall either way.
      if (scores[found[place]] != scores[wanted[place]]) {
        return Text.format(
            "%s: expected the top %d to be %s, got %s; the margin was %s.",
            Numbers.index(row, outerShape),
            k,
            Arrays.toString(wanted),
            Arrays.toString(found),
            Text.number(Math.abs(scores[wanted[place]] - scores[found[place]]), 3));
      }
    }
    return null;
  }

  private double[] scores(Elements elements, int row) {
    double[] scores = new double[width];
    for (int i = 0; i < width; i++) {
      double value = elements.real(row * width + i);
      // Adding zero turns -0.0, which would sort apart, into 0.0.
      scores[i] = Double.isNaN(value) ? Double.NEGATIVE_INFINITY : value + 0.0;
    }
    return scores;
  }

  private static Integer[] best(double[] scores, int k) {
    Integer[] order = new Integer[scores.length];
    for (int i = 0; i < order.length; i++) {
      order[i] = i;
    }
    Arrays.sort(order, (left, right) -> Double.compare(scores[right], scores[left]));
    return Arrays.copyOf(order, k);
  }

  String cosine(double least) {
    int wrong = 0;
    int worstRow = 0;
    double worst = least;
    for (int row = 0; row < count; row++) {
      double cosine = cosineOf(row);
      wrong += cosine < least ? 1 : 0;
      if (cosine < worst) {
        worst = cosine;
        worstRow = row;
      }
    }
    if (wrong == 0) {
      return null;
    }
    return Text.format(
        "%s: expected a cosine of at least %s, got %s.%s",
        Numbers.index(worstRow, outerShape),
        Text.number(least, 7),
        Text.number(worst, 7),
        tally(wrong));
  }

  private double cosineOf(int row) {
    boolean same = true;
    double product = 0;
    double foundSquares = 0;
    double wantedSquares = 0;
    for (int i = row * width; i < (row + 1) * width; i++) {
      double found = Numbers.finiteOrZero(actual.real(i));
      double wanted = Numbers.finiteOrZero(expected.real(i));
      same &= found == wanted;
      product += found * wanted;
      foundSquares += found * found;
      wantedSquares += wanted * wanted;
    }
    double lengths = Math.sqrt(foundSquares) * Math.sqrt(wantedSquares);
    return same ? 1 : Numbers.finiteOrZero(product / lengths);
  }

  private String tally(int wrong) {
    return " Rows that differ: " + wrong + " of " + count + ".";
  }
}
