package pyjvm.camera;

import static android.hardware.camera2.CameraCharacteristics.*;

import android.graphics.ImageFormat;
import android.graphics.Rect;
import android.hardware.camera2.CameraCharacteristics;
import android.util.Range;
import android.util.Rational;
import android.util.Size;
import android.util.SizeF;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.robolectric.shadow.api.Shadow;
import org.robolectric.shadows.ShadowCameraCharacteristics;
import org.robolectric.shadows.StreamConfigurationMapBuilder;

/** The two cameras, mounted as on most phones. Each one's id is its ordinal. */
enum Lens {
  BACK(LENS_FACING_BACK, 90),
  FRONT(LENS_FACING_FRONT, 270);

  /** The largest first. A real sensor has more pixels, which would only slow tests down. */
  static final List<Size> SIZES =
      Stream.of(
              "1920x1440",
              "1920x1080",
              "1440x1080",
              "1280x960",
              "1280x720",
              "1080x1080",
              "960x720",
              "720x480",
              "640x480",
              "640x360",
              "352x288",
              "320x240",
              "176x144")
          .map(Size::parseSize)
          .collect(Collectors.toList());

  /** The number by which the camera's metadata knows JPEG. */
  private static final int BLOB = 0x21;

  private final int facing;
  private final int sensorDegrees;

  Lens(int facing, int sensorDegrees) {
    this.facing = facing;
    this.sensorDegrees = sensorDegrees;
  }

  static Lens withId(String id) {
    return Stream.of(values())
        .filter(each -> each.id().equals(id))
        .findFirst()
        .orElseThrow(() -> new IllegalArgumentException("Unknown camera ID " + id));
  }

  /** The size of the frames that a reader of this size gets, by the camera service's rule. */
  static Size nearestSize(Size wanted) {
    return Collections.min(
        SIZES,
        Comparator.comparingDouble(
            size ->
                Math.hypot(
                    size.getWidth() - wanted.getWidth(), size.getHeight() - wanted.getHeight())));
  }

  String id() {
    return String.valueOf(ordinal());
  }

  /** How far a frame must be turned clockwise, which is CameraX's {@code rotationDegrees}. */
  int degreesToUpright(int displayDegrees) {
    return Math.floorMod(sensorDegrees + (this == FRONT ? displayDegrees : -displayDegrees), 360);
  }

  CameraCharacteristics characteristics() {
    StreamConfigurationMapBuilder streams = StreamConfigurationMapBuilder.newBuilder();
    for (int format : new int[] {ImageFormat.PRIVATE, ImageFormat.YUV_420_888, BLOB}) {
      SIZES.forEach(size -> streams.addOutputSize(format, size));
    }
    Size sensor = SIZES.get(0);
    CameraCharacteristics characteristics = ShadowCameraCharacteristics.newCameraCharacteristics();
    ShadowCameraCharacteristics values = Shadow.extract(characteristics);
    values.set(LENS_FACING, facing);
    values.set(SENSOR_ORIENTATION, sensorDegrees);
    values.set(SCALER_STREAM_CONFIGURATION_MAP, streams.build());
    values.set(
        SENSOR_INFO_ACTIVE_ARRAY_SIZE, new Rect(0, 0, sensor.getWidth(), sensor.getHeight()));
    values.set(SENSOR_INFO_PIXEL_ARRAY_SIZE, sensor);
    values.set(SENSOR_INFO_PHYSICAL_SIZE, new SizeF(5.6f, 4.2f));
    values.set(SENSOR_INFO_TIMESTAMP_SOURCE, SENSOR_INFO_TIMESTAMP_SOURCE_REALTIME);
    values.set(LENS_INFO_AVAILABLE_FOCAL_LENGTHS, new float[] {4.4f});
    values.set(INFO_SUPPORTED_HARDWARE_LEVEL, INFO_SUPPORTED_HARDWARE_LEVEL_FULL);
    values.set(
        REQUEST_AVAILABLE_CAPABILITIES,
        new int[] {REQUEST_AVAILABLE_CAPABILITIES_BACKWARD_COMPATIBLE});
    // A fixed camera: no flash, zoom, focus or exposure control could change the picture.
    values.set(FLASH_INFO_AVAILABLE, false);
    values.set(SCALER_AVAILABLE_MAX_DIGITAL_ZOOM, 1f);
    values.set(CONTROL_AF_AVAILABLE_MODES, new int[] {CONTROL_AF_MODE_OFF});
    values.set(CONTROL_AE_COMPENSATION_RANGE, Range.create(0, 0));
    values.set(CONTROL_AE_COMPENSATION_STEP, Rational.ZERO);
    @SuppressWarnings("unchecked")
    Range<Integer>[] rates =
        (Range<Integer>[]) new Range<?>[] {Range.create(15, 30), Range.create(30, 30)};
    values.set(CONTROL_AE_AVAILABLE_TARGET_FPS_RANGES, rates);
    return characteristics;
  }
}
