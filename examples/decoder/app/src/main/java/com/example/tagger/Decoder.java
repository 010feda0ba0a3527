package com.example.tagger;

import java.util.ArrayList;
import java.util.List;
import org.pytorch.IValue;
import org.pytorch.Tensor;

/** Turns the model's result into a label for each row. */
public final class Decoder {
  private static final String[] LABELS = {"walking", "running", "cycling"};

  private final float threshold;

  public Decoder(float threshold) {
    this.threshold = threshold;
  }

  public List<String> decode(IValue result) {
    Tensor scores = result.toTuple()[0].toTensor();
    if (scores.shape()[1] != LABELS.length) {
      throw new IllegalArgumentException("The model has " + scores.shape()[1] + " classes");
    }
    float[] flat = scores.getDataAsFloatArray();
    long[] best = result.toTuple()[1].toTensor().getDataAsLongArray();
    List<String> labels = new ArrayList<>();
    for (int row = 0; row < best.length; row++) {
      int index = (int) best[row];
      labels.add(flat[row * LABELS.length + index] >= threshold ? LABELS[index] : "unsure");
    }
    return labels;
  }
}
