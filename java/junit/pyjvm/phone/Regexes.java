package pyjvm.phone;

import java.util.Collections;
import java.util.Map;
import java.util.Scanner;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/**
 * Substitutes for the JDK's methods that compile a regular expression. Android hands patterns to
 * ICU, which has a syntax of its own, and whose classes such as {@code \w} cover all of Unicode.
 */
public final class Regexes {
  private static final int MOST_CACHED = 1000;
  private static final int ICU_FLAGS = Pattern.UNICODE_CHARACTER_CLASS | Pattern.UNICODE_CASE;

  /** What the caller wrote, for each pattern that it can ask. */
  private static final Map<Pattern, Map.Entry<String, Integer>> ORIGINALS =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** A tokenizer may call {@code split} or {@code replaceAll} for every word. */
  private static final Map<String, Pattern> CACHED = new ConcurrentHashMap<>();

  private Regexes() {}

  public static Pattern compile(String regex) {
    return compile(regex, 0);
  }

  public static Pattern compile(String regex, int flags) {
    try {
      refuse(flags & Pattern.CANON_EQ, "CANON_EQ flag isn't supported", "Use Normalizer instead.");
      refuse(
          flags & Pattern.UNICODE_CHARACTER_CLASS,
          "UNICODE_CHARACTER_CLASS flag not supported",
          "Remove it: Android's character classes always cover Unicode.");
      Pattern pattern = Pattern.compile(IcuSyntax.toJava(regex, flags), flags | ICU_FLAGS);
      ORIGINALS.put(pattern, Map.entry(regex, flags));
      return pattern;
    } catch (IllegalArgumentException refused) {
      if (AppCode.isCalling()) {
        throw refused;
      }
      // Unit tests and their libraries never run on a phone, and may use the JDK's syntax.
      return Pattern.compile(regex, flags);
    }
  }

  private static void refuse(int flag, String phoneText, String fix) {
    if (flag != 0) {
      throw new IllegalArgumentException(phoneText + "\n" + fix);
    }
  }

  private static Pattern cached(String regex) {
    Pattern pattern = CACHED.get(regex);
    if (pattern == null) {
      pattern = compile(regex);
      if (CACHED.size() > MOST_CACHED) {
        CACHED.clear();
      }
      if (ORIGINALS.containsKey(pattern)) {
        CACHED.put(regex, pattern);
      }
    }
    return pattern;
  }

  public static String pattern(Pattern pattern) {
    Map.Entry<String, Integer> original = ORIGINALS.get(pattern);
    return original == null ? pattern.pattern() : original.getKey();
  }

  public static String toString(Pattern pattern) {
    return pattern(pattern);
  }

  public static int flags(Pattern pattern) {
    Map.Entry<String, Integer> original = ORIGINALS.get(pattern);
    return original == null ? pattern.flags() : original.getValue();
  }

  public static boolean matches(String regex, CharSequence text) {
    return cached(regex).matcher(text).matches();
  }

  public static boolean matches(String text, String regex) {
    return cached(regex).matcher(text).matches();
  }

  public static String[] split(String text, String regex) {
    return split(text, regex, 0);
  }

  public static String[] split(String text, String regex, int limit) {
    return cached(regex).split(text, limit);
  }

  public static String replaceAll(String text, String regex, String replacement) {
    return cached(regex).matcher(text).replaceAll(replacement);
  }

  public static String replaceFirst(String text, String regex, String replacement) {
    return cached(regex).matcher(text).replaceFirst(replacement);
  }

  public static Scanner useDelimiter(Scanner scanner, String regex) {
    return scanner.useDelimiter(cached(regex));
  }
}
