package com.example.light;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import org.junit.Test;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** A plain JUnit test, with no Android. */
public class ModelTest {
  static final String MODEL = System.getProperty("pyjvm.assets") + "/brightness.ptl";

  @Test
  public void weighsGreenMost() {
    Tensor green = Tensor.fromBlob(new float[] {0, 1, 0}, new long[] {1, 3, 1, 1});
    assertEquals(0.587f, new LightMeter(LiteModuleLoader.load(MODEL)).measure(green), 1e-6f);
  }

  @Test
  public void theFullLoaderFailsAsItDoesWithTheLiteAar() {
    Error error = assertThrows(UnsatisfiedLinkError.class, () -> Module.load(MODEL));
    assertTrue(error.getMessage(), error.getMessage().contains("LiteModuleLoader"));
  }
}
