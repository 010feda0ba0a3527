package com.example.light;

import android.graphics.Bitmap;
import android.graphics.Color;
import org.pytorch.IValue;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** Measures how bright a picture is, from 0 to 1. */
public final class LightMeter {
  private final Module module;

  public LightMeter(Module module) {
    this.module = module;
  }

  public float measure(Bitmap picture) {
    int width = picture.getWidth();
    int count = width * picture.getHeight();
    float[] planes = new float[3 * count];
    for (int i = 0; i < count; i++) {
      int pixel = picture.getPixel(i % width, i / width);
      planes[i] = Color.red(pixel) / 255f;
      planes[count + i] = Color.green(pixel) / 255f;
      planes[2 * count + i] = Color.blue(pixel) / 255f;
    }
    return measure(Tensor.fromBlob(planes, new long[] {1, 3, picture.getHeight(), width}));
  }

  public float measure(Tensor picture) {
    return module.forward(IValue.from(picture)).toTensor().getDataAsFloatArray()[0];
  }
}
