package app;

public class MainActivity extends android.app.Activity {
  static final int LAYOUT = R.layout.main;
}
