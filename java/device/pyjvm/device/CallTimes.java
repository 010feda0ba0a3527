package pyjvm.device;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.pytorch.IValue;
import org.pytorch.Module;
import pyjvm.golden.Golden;

/** Times a module's methods: the first call, which pays for warming up, apart from later ones. */
public final class CallTimes {
  private static final int REPEATS = 15;
  private static final double REPEAT_MILLIS = 2000;

  private final Module module;
  private final Map<String, Golden.Call> firstCalls = new LinkedHashMap<>();
  private final Map<String, Double> firstMillis = new LinkedHashMap<>();
  private double lastMillis;

  public CallTimes(Module module) {
    this.module = module;
  }

  /** Makes the call, and returns its result. */
  public IValue run(Golden.Call call) {
    IValue[] inputs = call.inputs();
    long start = System.nanoTime();
    IValue result = module.runMethod(call.method(), inputs);
    lastMillis = (System.nanoTime() - start) / 1e6;
    if (!firstCalls.containsKey(call.method())) {
      firstCalls.put(call.method(), call);
      firstMillis.put(call.method(), lastMillis);
    }
    return result;
  }

  /** Repeats the first call of each method, and returns a line about each. */
  public List<String> measure() {
    List<String> lines = new ArrayList<>();
    for (Golden.Call call : firstCalls.values()) {
      String first =
          format("%s: first call %.2f ms", call.method(), firstMillis.get(call.method()));
      try {
        List<Double> millis = repeat(call);
        double median = (millis.get((millis.size() - 1) / 2) + millis.get(millis.size() / 2)) / 2;
        lines.add(format("%s, median %.2f ms of %d more", first, median, millis.size()));
      } catch (RuntimeException e) {
        // A module that keeps state may refuse calls beyond those of its golden.
        lines.add(format("%s, no median because a repeat threw %s", first, e));
      }
    }
    return lines;
  }

  private List<Double> repeat(Golden.Call call) {
    List<Double> millis = new ArrayList<>();
    for (double total = 0; millis.size() < REPEATS && total < REPEAT_MILLIS; total += lastMillis) {
      run(call);
      millis.add(lastMillis);
    }
    Collections.sort(millis);
    return millis;
  }

  private static String format(String pattern, Object... values) {
    return String.format(Locale.US, pattern, values);
  }
}
