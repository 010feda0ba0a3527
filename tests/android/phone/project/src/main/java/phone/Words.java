package phone;

import kotlin.text.Regex;

/** It is Java, since compiling Kotlin would take longer than all of these tests. */
public class Words {
  public static String first(String text, String pattern) {
    return new Regex(pattern).find(text, 0).getValue();
  }
}
