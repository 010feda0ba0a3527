package pyjvm.golden;

import java.util.Map;

/** How far a result may be from the expected one. A setting that was not given is null. */
final class Tolerance {
  static final Tolerance DEFAULT = new Tolerance();

  Double rtol;
  Double atol;
  double rounding;
  boolean perChannel = true;
  Double step;
  long steps = 1;
  Double share;
  Integer topK;
  Double cosine;
  Double rms;
  double[][] channelRms;
  double[] within;

  Tolerance() {}

  Tolerance(Map<String, Value> settings) {
    for (Map.Entry<String, Value> setting : settings.entrySet()) {
      set(setting.getKey(), setting.getValue());
    }
  }

  private void set(String name, Value value) {
    switch (name) {
      case "rtol":
        rtol = between(value.toDouble(), 0, Double.MAX_VALUE);
        break;
      case "atol":
        atol = between(value.toDouble(), 0, Double.MAX_VALUE);
        break;
      case "rounding":
        rounding = between(value.toDouble(), 0, Double.MAX_VALUE);
        break;
      case "per_channel":
        perChannel = value.toBool();
        break;
      case "step":
        step = between(value.toDouble(), Double.MIN_VALUE, Double.MAX_VALUE);
        break;
      case "steps":
        steps = (long) between(value.toLong(), 0, Integer.MAX_VALUE);
        break;
      case "share":
        share = between(value.toDouble(), 0, 1);
        break;
      case "top_k":
        topK = (int) between(value.toLong(), 1, Integer.MAX_VALUE);
        break;
      case "cosine":
        cosine = between(value.toDouble(), -1, 1);
        break;
      case "rms":
        rms = between(value.toDouble(), 0, Double.MAX_VALUE);
        break;
      case "channel_rms":
        channelRms = channelBounds(value.toTuple());
        break;
      case "within":
        within = range(value.toTuple());
        break;
      default:
        throw new IllegalArgumentException("unknown tolerance " + Text.quoted(name));
    }
  }

  boolean boundsRms() {
    return rms != null || channelRms != null;
  }

  private static double[][] channelBounds(Value[] axes) {
    double[][] bounds = new double[axes.length][];
    for (int axis = 0; axis < axes.length; axis++) {
      Value[] channels = axes[axis].toTuple();
      bounds[axis] = new double[channels.length];
      for (int channel = 0; channel < channels.length; channel++) {
        bounds[axis][channel] = between(channels[channel].toDouble(), 0, Double.MAX_VALUE);
      }
    }
    return bounds;
  }

  private static double[] range(Value[] ends) {
    if (ends.length != 2 || !(ends[0].toDouble() <= ends[1].toDouble())) {
      throw new IllegalArgumentException("a range needs two numbers, the lower one first");
    }
    return new double[] {ends[0].toDouble(), ends[1].toDouble()};
  }

  private static double between(double value, double low, double high) {
    if (!(low <= value && value <= high)) {
      throw new IllegalArgumentException("impossible tolerance " + value);
    }
    return value;
  }
}
