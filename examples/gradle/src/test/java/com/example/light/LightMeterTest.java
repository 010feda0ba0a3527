package com.example.light;

import static org.junit.Assert.assertEquals;

import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.pytorch.LiteModuleLoader;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;

@RunWith(RobolectricTestRunner.class)
@Config(sdk = 35)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class LightMeterTest {
  @Test
  public void measuresADrawnPicture() {
    Bitmap picture = Bitmap.createBitmap(8, 4, Bitmap.Config.ARGB_8888);
    Canvas canvas = new Canvas(picture);
    canvas.drawColor(Color.BLACK);
    Paint red = new Paint();
    red.setColor(Color.RED);
    canvas.drawRect(0, 0, 4, 4, red);

    LightMeter meter = new LightMeter(LiteModuleLoader.load(ModelTest.MODEL));
    assertEquals(0.299f / 2, meter.measure(picture), 1e-6f);
  }
}
