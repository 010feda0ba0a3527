package pyjvm.suite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.Rule;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.pytorch.Device;
import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

/**
 * Loading, failing and destroying. There is no test of an argument of the wrong type, which may
 * crash the process on a device.
 */
public class ModuleTest {
  @Rule public final Models models = new Models();

  @Test
  public void extraFilesAreWrittenIntoTheCallersMap() throws IOException {
    Map<String, String> extra = new HashMap<>();
    extra.put("labels.txt", "");
    extra.put("absent.txt", "overwritten");
    LiteModuleLoader.load(models.copy(Models.API).getPath(), extra, Device.CPU).destroy();
    assertEquals("cat\nna\u00efve\n", extra.get("labels.txt"));
    assertEquals("", extra.get("absent.txt"));
  }

  @Test
  public void aMissingFileIsNoIoException() {
    String path = new File(models.getRoot(), "absent.ptl").getPath();
    assertNativeError("open file failed", () -> LiteModuleLoader.load(path));
  }

  @Test
  public void aTruncatedFileIsRefused() throws IOException {
    File model = models.copy(Models.API);
    try (RandomAccessFile file = new RandomAccessFile(model, "rw")) {
      file.setLength(file.length() / 2);
    }
    assertNativeError("failed reading zip archive", () -> LiteModuleLoader.load(model.getPath()));
  }

  @Test
  public void anUndefinedMethodIsAnIllegalArgument() throws IOException {
    Module api = models.load(Models.API);
    String message =
        assertThrows(IllegalArgumentException.class, () -> api.runMethod("absent")).getMessage();
    assertTrue(message, message.startsWith("Undefined method absent"));
  }

  @Test
  public void aModuleWorksOnAfterAnOperatorFails() throws IOException {
    Module api = models.load(Models.API);
    IValue vector = IValue.from(Tensor.fromBlob(new float[2], new long[] {2}));
    assertNativeError("rank 4 tensor", () -> api.runMethod("contiguousChannelsLast", vector));
    assertEquals(5, api.runMethod("eqInt", IValue.from(5L)).toLong());
  }

  @Test
  public void aScriptsOwnErrorIsAPlainRuntimeException() throws IOException {
    Module builtins = models.load(Models.BUILTINS);
    RuntimeException error =
        assertThrows(
            RuntimeException.class, () -> builtins.runMethod("requirePositive", IValue.from(0L)));
    assertEquals(RuntimeException.class, error.getClass());
    assertTrue(error.getMessage(), error.getMessage().contains("not positive"));
  }

  @Test
  public void aBadIndexAndABadKeyFailDifferently() throws IOException {
    Module collections = models.load(Models.COLLECTIONS);
    assertThrows(
        ArrayIndexOutOfBoundsException.class,
        () -> collections.runMethod("floatAt", IValue.listFrom(0.5), IValue.from(1L)));
    IValue words = IValue.listFrom(IValue.from("word"));
    IValue table = IValue.dictStringKeyFrom(Collections.singletonMap("here", words));
    assertNativeError("KeyError", () -> collections.runMethod("lookUp", table, IValue.from("k")));
  }

  @Test
  public void eachModuleKeepsItsOwnStateBetweenCalls() throws IOException {
    Module first = models.load(Models.BUILTINS);
    assertEquals(1, first.runMethod("countCalls").toLong());
    assertEquals(2, first.runMethod("countCalls").toLong());
    assertEquals(1, models.load(Models.BUILTINS).runMethod("countCalls").toLong());
  }

  @Test
  public void theFullLoaderIsNotInTheLiteLibrary() throws IOException {
    String path = models.copy(Models.API).getPath();
    // UnsatisfiedLinkError, or NoClassDefFoundError once that has stopped a class's initialiser.
    assertThrows(LinkageError.class, () -> Module.load(path));
  }

  @Test
  public void destroyEndsOneModuleAndMayBeRepeated() throws IOException {
    Module destroyed = models.load(Models.API);
    Module other = models.load(Models.API);
    destroyed.destroy();
    destroyed.destroy();
    assertThrows(NullPointerException.class, () -> destroyed.runMethod("eqInt", IValue.from(5L)));
    assertEquals(5, other.runMethod("eqInt", IValue.from(5L)).toLong());
  }

  @Test
  public void aResultOutlivesItsModule() throws IOException {
    Module api = models.load(Models.API);
    Tensor result = api.runMethod("testNonContiguous").toTensor();
    api.destroy();
    System.gc();
    assertArrayEquals(new long[] {100, 300}, result.getDataAsLongArray());
  }

  @Test
  public void threadsGetTheirOwnResults() throws Exception {
    Module api = models.load(Models.API);
    List<Callable<Long>> calls = new ArrayList<>();
    for (int i = 0; i < 200; i++) {
      IValue number = IValue.from(Tensor.fromBlob(new int[] {i}, new long[] {1}));
      calls.add(
          () -> api.runMethod("newEmptyShapeWithItem", number).toTensor().getDataAsLongArray()[0]);
    }
    ExecutorService threads = Executors.newFixedThreadPool(4);
    try {
      List<Future<Long>> results = threads.invokeAll(calls);
      for (int i = 0; i < calls.size(); i++) {
        assertEquals(i, results.get(i).get().longValue());
      }
    } finally {
      threads.shutdown();
    }
  }

  /** By name, because an app does not have fbjni on its compile classpath. */
  private static void assertNativeError(String text, ThrowingRunnable call) {
    RuntimeException error = assertThrows(RuntimeException.class, call);
    assertEquals("com.facebook.jni.CppException", error.getClass().getName());
    assertTrue(error.getMessage(), error.getMessage().contains(text));
  }
}
