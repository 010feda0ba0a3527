package pyjvm.media;

import android.media.AudioFormat;
import android.media.AudioRecord;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadows.ShadowAudioRecord;
import org.robolectric.util.ReflectionHelpers;
import org.robolectric.util.ReflectionHelpers.ClassParameter;
import pyjvm.screen.Devices;

/**
 * Connects a recorder to the {@link Microphone}. Robolectric's shadow never calls a position
 * listener, and cannot be extended.
 */
@Implements(AudioRecord.class)
public class Recorders {
  /** AudioRecord's codes for its native events. */
  private static final int MARKER = 2;

  private static final int NEW_POSITION = 3;

  /** Phones differ in it, so an app must not count on a size that divides a second evenly. */
  private static final int LEAST_BUFFER_MILLIS = 44;

  private static final int BLOCK_FRAMES = 32;
  private static final int LOWEST_RATE = 4000;
  private static final int HIGHEST_RATE = 192000;

  @RealObject AudioRecord record;

  /** In frames. 0 turns the notification off. */
  private volatile int period;

  private volatile int marker;
  private volatile double position;

  /** Returns 0 for a format that cannot be recorded. */
  @Implementation
  protected static int native_get_min_buff_size(int rate, int channels, int encoding) {
    if (!AudioFormat.isValidEncoding(encoding)
        || !AudioFormat.isEncodingLinearPcm(encoding)
        || rate < LOWEST_RATE
        || rate > HIGHEST_RATE) {
      return 0;
    }
    int blocks = (rate * LEAST_BUFFER_MILLIS / 1000 + BLOCK_FRAMES - 1) / BLOCK_FRAMES;
    return blocks * BLOCK_FRAMES * channels * AudioFormat.getBytesPerSample(encoding);
  }

  @Implementation
  protected boolean native_setInputDevice(int device) {
    return true;
  }

  @Implementation
  protected int native_start(int syncEvent, int session) {
    position = 0;
    return subscribe();
  }

  @Implementation
  protected int native_set_pos_update_period(int frames) {
    period = frames;
    return subscribe();
  }

  @Implementation
  protected int native_set_marker_pos(int frames) {
    marker = frames;
    return subscribe();
  }

  @Implementation
  protected int native_get_pos_update_period() {
    return period;
  }

  @Implementation
  protected int native_get_marker_pos() {
    return marker;
  }

  @Implementation
  protected int native_read_in_byte_array(byte[] data, int offset, int size, boolean blocks) {
    return source().readInByteArray(data, offset, size, blocks);
  }

  @Implementation
  protected int native_read_in_short_array(short[] data, int offset, int count, boolean blocks) {
    return source().readInShortArray(data, offset, count, blocks);
  }

  @Implementation
  protected int native_read_in_float_array(float[] data, int offset, int count, boolean blocks) {
    return source().readInFloatArray(data, offset, count, blocks);
  }

  @Implementation
  protected int native_read_in_direct_buffer(Object buffer, int size, boolean blocks) {
    return source().readInDirectBuffer(((ByteBuffer) buffer).duplicate(), size, blocks);
  }

  private ShadowAudioRecord.AudioRecordSource source() {
    return Devices.current().microphone.new Source(record);
  }

  private int subscribe() {
    if (period > 0 || marker > 0) {
      Devices.current().microphone.subscribe(this);
    }
    return AudioRecord.SUCCESS;
  }

  /** Tells the app's listener of the marker and the periods that this much more sound passes. */
  void advance(double seconds) {
    long from = (long) position;
    position += seconds * record.getSampleRate();
    long to = (long) position;
    if (from < marker && marker <= to) {
      post(MARKER);
    }
    int frames = period;
    for (long due = frames > 0 ? to / frames - from / frames : 0; due > 0; due--) {
      post(NEW_POSITION);
    }
  }

  private void post(int event) {
    ReflectionHelpers.callStaticMethod(
        AudioRecord.class,
        "postEventFromNative",
        ClassParameter.from(Object.class, new WeakReference<>(record)),
        ClassParameter.from(int.class, event),
        ClassParameter.from(int.class, 0),
        ClassParameter.from(int.class, 0),
        ClassParameter.from(Object.class, null));
  }
}
