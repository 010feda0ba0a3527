package pyjvm.phone;

import com.ibm.icu.text.UnicodeSet;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * Reads a regular expression as ICU does, and writes it for the JDK. It refuses what only the JDK
 * would accept. What both refuse is passed on, for the JDK to report.
 */
final class IcuSyntax {
  private static final Pattern PROPERTY = Pattern.compile("\\\\([pP])\\{([^}]*)}");
  private static final Pattern POSIX_CLASS = Pattern.compile("\\[:(\\^?)([^:]*):]");
  private static final Pattern CODE_POINT = Pattern.compile("\\\\U(\\p{XDigit}{8})");
  private static final Pattern ESCAPE =
      Pattern.compile("(?s)\\\\(Q.*?(\\\\E|\\z)|[xN]\\{[^}]*}|c.|.|\\z)");
  private static final Pattern SET_START = Pattern.compile("\\[\\^?]?-?");
  private static final Pattern DIFFERENCE = Pattern.compile("--");
  private static final Pattern INTERSECTION = Pattern.compile("&&");

  /** Between two sets, one sign is enough. */
  private static final Pattern SHORT_OPERATOR = Pattern.compile("[-&](?=\\[)");

  private static final Pattern COMMENT = Pattern.compile("\\(\\?#[^)]*\\)");
  private static final Pattern FREE_SPACE = Pattern.compile("\\s|#.*");
  private static final Pattern FLAGS = Pattern.compile("\\(\\?([a-zA-Z-]*)([:)])");
  private static final Pattern GROUP_START = Pattern.compile("\\((\\?(<?[=!]|>|<\\w+>))?");
  private static final Pattern QUANTIFIER = Pattern.compile("([*+?]|\\{\\d+(,\\d*)?})[?+]?");

  private final String source;
  private final Matcher token;
  private final StringBuilder out = new StringBuilder();

  /** The text that opened each enclosing group. */
  private final Deque<String> groups = new ArrayDeque<>();

  private int at;
  private boolean hasFreeSpace;
  private boolean canRepeat;

  private IcuSyntax(String source, int flags) {
    this.source = source;
    token = ESCAPE.matcher(source);
    hasFreeSpace = (flags & Pattern.COMMENTS) != 0;
  }

  static String toJava(String regex, int flags) {
    if ((flags & Pattern.LITERAL) != 0) {
      return regex;
    }
    IcuSyntax reader = new IcuSyntax(regex, flags);
    while (reader.at < regex.length()) {
      reader.term();
    }
    return reader.out.toString();
  }

  /** Moves past the token if it is next. */
  private boolean take(Pattern kind) {
    boolean isNext = token.usePattern(kind).region(at, source.length()).lookingAt();
    at = isNext ? token.end() : at;
    return isNext;
  }

  private void term() {
    if (hasFreeSpace && take(FREE_SPACE)) {
      out.append(token.group());
    } else if (take(QUANTIFIER)) {
      quantifier(token.group());
    } else if (take(FLAGS)) {
      flags(token.group(1), token.group(2));
    } else if (!take(COMMENT)) {
      canRepeat = atom();
    }
  }

  private void quantifier(String text) {
    if (!canRepeat) {
      throw refusal("The quantifier " + text + " follows nothing that can repeat. Add a group.");
    }
    boolean isUnbounded = "*+".indexOf(text.charAt(0)) >= 0 || text.contains(",}");
    if (isUnbounded && (groups.contains("(?<=") || groups.contains("(?<!"))) {
      throw refusal("A look-behind must have a maximum length. Write {0,20} in place of *.");
    }
    out.append(text);
    canRepeat = false;
  }

  private void flags(String letters, String end) {
    if (letters.contains("U")) {
      throw refusal("There is no flag U. Remove it: the character classes always cover Unicode.");
    }
    if (letters.contains("x")) {
      hasFreeSpace = !letters.matches(".*-.*x.*");
    }
    if (end.equals(":")) {
      groups.push("(");
    }
    // ICU ignores u, and always folds case by Unicode's rules.
    out.append("(?").append(letters.replace("u", "")).append(end);
    canRepeat = false;
  }

  /** Returns whether a quantifier may follow. */
  private boolean atom() {
    int start = at;
    if (take(GROUP_START)) {
      groups.push(token.group());
      out.append(token.group());
      return false;
    } else if (characterClass()) {
      return true;
    } else if (escape()) {
      return "AbBGzZ".indexOf(source.charAt(Math.min(start + 1, at - 1))) < 0;
    }
    char next = source.charAt(at++);
    if (next == '}') {
      throw refusal("A right brace must be escaped too, as \\}.");
    }
    out.append(next);
    return next == ')' ? groups.isEmpty() || !groups.pop().matches(".*[=!]") : next != '|';
  }

  private boolean escape() {
    if (take(CODE_POINT)) {
      out.append("\\x{").append(token.group(1)).append('}');
    } else if (!take(ESCAPE)) {
      return false;
    } else if (token.group().equalsIgnoreCase("\\p")) {
      throw refusal("The name of a property needs braces, as in \\p{L}.");
    } else {
      out.append(token.group());
    }
    return true;
  }

  private boolean characterClass() {
    if (take(PROPERTY)) {
      property(token.group(2), token.group(1).equals("P"));
    } else if (take(POSIX_CLASS)) {
      property(token.group(2), !token.group(1).isEmpty());
    } else if (take(SET_START)) {
      out.append(token.group());
      restOfSet();
    } else {
      return false;
    }
    return true;
  }

  private void restOfSet() {
    // The JDK has no difference of sets, so A--B becomes A&&[^B].
    String closing = "";
    boolean isAfterSet = false;
    while (at < source.length() && source.charAt(at) != ']') {
      if (take(DIFFERENCE) || take(INTERSECTION) || (isAfterSet && take(SHORT_OPERATOR))) {
        boolean isDifference = token.group().startsWith("-");
        if (source.startsWith("]", at)) {
          throw refusal(token.group() + " is an operator on sets. Escape these signs.");
        }
        out.append(closing).append(isDifference ? "&&[^" : "&&");
        closing = isDifference ? "]" : "";
        isAfterSet = false;
      } else {
        isAfterSet = source.charAt(at) == '[';
        if (!characterClass() && !escape()) {
          out.append(source.charAt(at++));
        }
      }
    }
    if (at < source.length()) {
      out.append(closing).append(source.charAt(at++));
    }
  }

  private void property(String name, boolean isNegated) {
    String inJava = (isNegated ? "\\P{" : "\\p{") + name + "}";
    try {
      out.append(Pattern.compile(inJava, Pattern.UNICODE_CHARACTER_CLASS).pattern());
    } catch (PatternSyntaxException onlyInIcu) {
      out.append(isNegated ? "[^" : "[").append(rangesOf(name)).append(']');
    }
  }

  private String rangesOf(String property) {
    UnicodeSet set;
    try {
      set = new UnicodeSet("\\p{" + property.replaceFirst("^Is(?=[A-Z])", "") + "}");
    } catch (IllegalArgumentException unknown) {
      throw refusal("\"" + property + "\" is no Unicode property. In a set, escape a first colon.");
    }
    StringBuilder ranges = new StringBuilder();
    for (int i = 0; i < set.getRangeCount(); i++) {
      ranges.append(String.format("\\x{%x}-\\x{%x}", set.getRangeStart(i), set.getRangeEnd(i)));
    }
    return ranges.toString();
  }

  private PatternSyntaxException refusal(String reason) {
    String text = "Syntax error in regexp pattern\nAndroid's regular expressions are ICU's. ";
    return new PatternSyntaxException(text + reason + "\nThe error is", source, at - 1);
  }
}
