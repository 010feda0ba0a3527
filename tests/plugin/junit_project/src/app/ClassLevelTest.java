package app;

import org.junit.AfterClass;
import org.junit.Assume;
import org.junit.BeforeClass;
import org.junit.Ignore;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runner.notification.RunNotifier;
import org.junit.runners.BlockJUnit4ClassRunner;
import org.junit.runners.model.InitializationError;

public class ClassLevelTest {
  public static class BadSetUp {
    @BeforeClass
    public static void setUp() {
      throw new IllegalStateException("no model");
    }

    @Test
    public void one() {}

    @Test
    public void two() {}
  }

  public static class BadCleanUp {
    @AfterClass
    public static void cleanUp() {
      throw new IllegalStateException("still open");
    }

    @Test
    public void one() {}
  }

  public static class Assuming {
    @BeforeClass
    public static void setUp() {
      Assume.assumeTrue("no GPU", false);
    }

    @Test
    public void one() {}
  }

  @Ignore("all of it")
  public static class Ignored {
    @Test
    public void one() {}
  }

  public static class Mute extends BlockJUnit4ClassRunner {
    public Mute(Class<?> type) throws InitializationError {
      super(type);
    }

    @Override
    public void run(RunNotifier notifier) {}
  }

  @RunWith(Mute.class)
  public static class Silent {
    @Test
    public void one() {}
  }
}
