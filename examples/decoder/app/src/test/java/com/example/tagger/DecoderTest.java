package com.example.tagger;

import static org.junit.Assert.assertEquals;

import java.io.File;
import java.util.Arrays;
import java.util.List;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.Test;
import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

public class DecoderTest {
  private static Module module;

  @BeforeClass
  public static void load() {
    File model = new File(System.getProperty("pyjvm.assets"), "tagger.ptl");
    module = LiteModuleLoader.load(model.getPath());
  }

  @AfterClass
  public static void destroy() {
    module.destroy();
  }

  @Test
  public void namesEachRow() {
    assertEquals(Arrays.asList("running", "cycling"), decode(0, 1, 0, 0, 0, 0, 1, 0));
  }

  @Test
  public void isUnsureOfATie() {
    assertEquals(Arrays.asList("unsure"), decode(0, 0, 0, 0));
  }

  private static List<String> decode(float... readings) {
    Tensor input = Tensor.fromBlob(readings, new long[] {readings.length / 4, 4});
    return new Decoder(0.6f).decode(module.forward(IValue.from(input)));
  }
}
