package pyjvm.screen;

import android.content.pm.PackageManager;
import android.os.StrictMode;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.Shadows;
import org.robolectric.shadows.ShadowMediaPlayer;
import pyjvm.camera.Camera;
import pyjvm.media.Microphone;
import pyjvm.media.Sensors;

/** The phone's sources of input, for one run of the application. */
public final class Devices {
  private static final List<String> FEATURES =
      List.of(
          PackageManager.FEATURE_CAMERA,
          PackageManager.FEATURE_CAMERA_ANY,
          PackageManager.FEATURE_CAMERA_FRONT,
          PackageManager.FEATURE_MICROPHONE,
          PackageManager.FEATURE_SENSOR_ACCELEROMETER,
          PackageManager.FEATURE_SENSOR_GYROSCOPE);

  private static volatile Devices current;

  public final Camera camera = new Camera();
  public final Microphone microphone = new Microphone();
  public final Sensors sensors = new Sensors();

  private Devices() {}

  /** Before the application starts, which may look for them. */
  static void install() {
    current = new Devices();
    // A phone starts every app with this policy, which the app may then replace.
    StrictMode.enableDeathOnFileUriExposure();
    // What the app plays goes unheard, but its player must not fail to open.
    ShadowMediaPlayer.setMediaInfoProvider(source -> new ShadowMediaPlayer.MediaInfo());
  }

  public static Devices current() {
    return current;
  }

  /** Tells the package manager, which is there only once the application is. */
  static void announce() throws Exception {
    PackageManager packages = RuntimeEnvironment.getApplication().getPackageManager();
    FEATURES.forEach(name -> Shadows.shadowOf(packages).setSystemFeature(name, true));
    OtherApps.install();
  }

  /** Whether the app is listening for sound or readings that are still to come. */
  public boolean areAwaited() {
    return microphone.isAwaited() || sensors.isAwaited();
  }

  /** A sentence for each input that the app has wanted and not had. */
  public String[] lacks() {
    return Stream.of(camera.lack(), microphone.lack(), sensors.lack())
        .filter(Objects::nonNull)
        .toArray(String[]::new);
  }
}
