package app;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.util.List;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Outcomes5Test {
  @Test
  @DisplayName("a sentence :: with colons")
  void passes() {}

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void allPass(int value) {
    assumeTrue(value == 1);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 20, 30})
  void someFail(int value) {
    assertTrue(value < 10, "too large: " + value);
  }

  @TestFactory
  List<DynamicTest> made() {
    return List.of(dynamicTest("good", () -> {}), dynamicTest("bad", () -> assertEquals(1, 2)));
  }

  @Disabled("later")
  @Test
  void disabled() {}

  @Nested
  class Inner {
    @Test
    void passes() {}
  }
}
