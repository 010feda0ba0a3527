package com.example.tagger;

import android.os.Bundle;
import android.widget.TextView;
import androidx.appcompat.app.AppCompatActivity;
import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** Only an Android build can compile this. No test reaches it, so pytest leaves it alone. */
public class MainActivity extends AppCompatActivity {
  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    setContentView(R.layout.main);
    Module module = LiteModuleLoader.loadModuleFromAsset(getAssets(), "tagger.ptl");
    Tensor readings = Tensor.fromBlob(new float[] {1, 0, 0, 0}, new long[] {1, 4});
    TextView label = findViewById(R.id.label);
    label.setText(new Decoder(0.6f).decode(module.forward(IValue.from(readings))).get(0));
  }
}
