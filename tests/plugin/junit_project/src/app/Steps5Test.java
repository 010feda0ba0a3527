package app;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.MethodName.class)
public class Steps5Test {
  @BeforeAll
  public static void before() throws Exception {
    Journal.note("before");
  }

  @AfterAll
  public static void after() throws Exception {
    Journal.note("after");
  }

  @Test
  public void a() throws Exception {
    System.out.println("output of a");
    Journal.note("a");
  }

  @Test
  public void b() throws Exception {
    System.out.println("output of b");
    Journal.note("b");
    if (Journal.has("hang")) {
      Thread.sleep(600_000);
    }
    if (Journal.has("fail")) {
      throw new AssertionError("told to fail");
    }
  }

  @Test
  public void c() throws Exception {
    System.out.println("output of c");
    Journal.note("c");
  }
}
