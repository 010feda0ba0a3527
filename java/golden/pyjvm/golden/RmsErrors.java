package pyjvm.golden;

import java.util.Arrays;

/** The checks of the root mean square error, of a whole tensor and of each of its channels. */
final class RmsErrors {
  private final double[] errors;
  private final long[] shape;

  RmsErrors(double[] errors, long[] shape) {
    this.errors = errors;
    this.shape = shape;
  }

  /** What is wrong with the worst channel or with the whole, or null if all is well. */
  String fault(Tolerance tolerance) {
    double[][] axes = tolerance.channelRms == null ? new double[0][] : tolerance.channelRms;
    for (int axis = 0; axis < axes.length; axis++) {
      String fault = axes[axis].length == 0 ? null : channels(axis, axes[axis]);
      if (fault != null) {
        return fault;
      }
    }
    double whole = rms(1, 1)[0];
    if (tolerance.rms == null || whole <= tolerance.rms) {
      return null;
    }
    return Text.format(
        ": the RMS error is %s, where %s is allowed.",
        Text.number(whole, 3), Text.number(tolerance.rms, 3));
  }

  private String channels(int axis, double[] bounds) {
    if (axis >= shape.length || shape[axis] != bounds.length) {
      return Text.format(
          ": the tolerance has %d bounds for axis %d, and the shape is %s.",
          bounds.length, axis, Arrays.toString(shape));
    }
    int stride = 1;
    for (int later = axis + 1; later < shape.length; later++) {
      stride *= (int) shape[later];
    }
    double[] found = rms(bounds.length, stride);
    int worst = 0;
    int wrong = 0;
    for (int channel = 0; channel < bounds.length; channel++) {
      wrong += found[channel] > bounds[channel] ? 1 : 0;
      worst = found[channel] - bounds[channel] > found[worst] - bounds[worst] ? channel : worst;
    }
    if (wrong == 0) {
      return null;
    }
    return Text.format(
        ": channel %d of axis %d has an RMS error of %s, where %s is allowed."
            + " Channels that differ: %d of %d.",
        worst,
        axis,
        Text.number(found[worst], 3),
        Text.number(bounds[worst], 3),
        wrong,
        bounds.length);
  }

  private double[] rms(int channels, int stride) {
    double[] found = new double[channels];
    for (int i = 0; i < errors.length; i++) {
      found[i / stride % channels] += errors[i] * errors[i];
    }
    for (int channel = 0; channel < channels; channel++) {
      found[channel] = Math.sqrt(found[channel] / (errors.length / channels));
    }
    return found;
  }
}
