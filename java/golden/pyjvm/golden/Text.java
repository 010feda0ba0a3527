package pyjvm.golden;

import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.List;
import java.util.Locale;

/** Spells values as the Python side does, so that a failure reads the same in both. */
final class Text {
  private static final int EXCERPT = 100;

  private Text() {}

  /** Like C's {@code %g}. Java's own keeps trailing zeros and rounds differently. */
  static String number(double value, int digits) {
    if (Double.isNaN(value)) {
      return "nan";
    }
    String sign = Double.compare(value, 0) < 0 ? "-" : "";
    if (value == 0 || Double.isInfinite(value)) {
      return sign + (value == 0 ? "0" : "inf");
    }
    MathContext context = new MathContext(digits, RoundingMode.HALF_EVEN);
    BigDecimal rounded = new BigDecimal(value).round(context).stripTrailingZeros();
    int exponent = rounded.precision() - rounded.scale() - 1;
    if (exponent >= -4 && exponent < digits) {
      return rounded.toPlainString();
    }
    String mantissa = rounded.scaleByPowerOfTen(-exponent).toPlainString();
    return format("%se%+03d", mantissa, exponent);
  }

  static String format(String pattern, Object... values) {
    return String.format(Locale.ROOT, pattern, values);
  }

  static String key(Object key) {
    return key instanceof String ? quoted((String) key) : key.toString();
  }

  static String quoted(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char each : text.toCharArray()) {
      if (Character.isISOControl(each)) {
        quoted.append(format("\\u%04x", (int) each));
      } else {
        quoted.append(each == '"' || each == '\\' ? "\\" : "").append(each);
      }
    }
    return quoted.append('"').toString();
  }

  /** The part of {@code text} around its first difference from {@code other}. */
  static String excerpt(String text, String other) {
    int common = 0;
    while (common < Math.min(text.length(), other.length())
        && text.codePointAt(common) == other.codePointAt(common)) {
      common++;
    }
    int length = text.codePointCount(0, text.length());
    int start = Math.max(0, text.codePointCount(0, common) - EXCERPT / 2);
    int end = Math.min(start + EXCERPT, length);
    String part =
        text.substring(text.offsetByCodePoints(0, start), text.offsetByCodePoints(0, end));
    return (start > 0 ? "..." : "") + quoted(part) + (end < length ? "..." : "");
  }

  /** {@code String.join} needs Android API 26. */
  static String join(String separator, List<String> items) {
    StringBuilder joined = new StringBuilder();
    for (int i = 0; i < items.size(); i++) {
      joined.append(i == 0 ? "" : separator).append(items.get(i));
    }
    return joined.toString();
  }
}
