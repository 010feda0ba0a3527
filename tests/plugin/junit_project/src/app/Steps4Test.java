package app;

import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.FixMethodOrder;
import org.junit.Test;
import org.junit.runners.MethodSorters;

@FixMethodOrder(MethodSorters.NAME_ASCENDING)
public class Steps4Test {
  @BeforeClass
  public static void before() throws Exception {
    Journal.note("before");
  }

  @AfterClass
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
