package pyjvm.media;

import android.Manifest;
import android.media.AudioFormat;
import android.media.AudioRecord;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.ShortBuffer;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import javax.sound.sampled.UnsupportedAudioFileException;
import org.robolectric.shadows.ShadowAudioRecord;
import pyjvm.android.Environment;
import pyjvm.screen.Permissions;

/**
 * What {@link AudioRecord} hears during one test. Sound comes as the app's time passes, so it keeps
 * step with the app's timers, and a reader that is ahead of it blocks, as on a phone.
 */
public final class Microphone {
  private static final int POLL_MILLIS = 20;

  /** A test that has waited for this many polls is taken to be waiting for the reader. */
  private static final int PATIENT_POLLS = 5;

  private static final int MOST_EMPTY_READS = 20;

  private AtomicLong modelCalls;
  private Sound sound;
  private double longestSilence;

  /** Seconds since the sound's start: how far it has come, and how far the app has read. */
  private double played;

  private double heard;

  /** How many calls of a model had begun before the app had heard all of the sound. */
  private long callsBeforeEnd;

  private AudioRecord recorder;
  private Recorders notified;
  private String refusal;
  private int emptyReads;
  private boolean hasClock;
  private boolean stopsWhenHeard;
  private boolean isClosed;

  /** An app with a position listener reads only once it is told of sound. */
  synchronized void subscribe(Recorders shadow) {
    notified = shadow;
    recorder = shadow.record;
  }

  /** Returns false if it is no WAV file with samples. */
  public synchronized boolean play(byte[] file, double longestSilence, AtomicLong modelCalls) {
    try {
      sound = new Sound(file);
    } catch (IOException | UnsupportedAudioFileException | IllegalArgumentException notASound) {
      return false;
    }
    this.longestSilence = longestSilence;
    this.modelCalls = modelCalls;
    played = 0;
    heard = 0;
    return true;
  }

  /**
   * Whether a recording still needs sound. Silence must follow the file, for a recording of a fixed
   * length to finish. It must also end, for an app that listens all the time to come to rest.
   */
  public synchronized boolean isAwaited() {
    return isPlaying() && !isHeard() && played < sound.seconds() + longestSilence;
  }

  private boolean isPlaying() {
    return sound != null && recorder != null && isRecording(recorder);
  }

  private boolean isHeard() {
    return heard >= sound.seconds() && modelCalls.get() > callsBeforeEnd;
  }

  /** With {@code stopsWhenHeard}, the sound goes on only while it is awaited. */
  public synchronized void pass(double seconds, boolean stopsWhenHeard) {
    hasClock = true;
    this.stopsWhenHeard = stopsWhenHeard;
    if (stopsWhenHeard ? isAwaited() : isPlaying()) {
      played += seconds;
      notifyAll();
      if (notified != null && isRecording(notified.record)) {
        notified.advance(seconds);
      }
    }
  }

  /** Why the app has heard nothing, or null. */
  public synchronized String lack() {
    return recorder == null || sound != null
        ? refusal
        : "The app read the microphone, which has no sound and so sent nothing."
            + " Call pyjvm_android.microphone.play(path).";
  }

  public synchronized void close() {
    isClosed = true;
  }

  private static boolean isRecording(AudioRecord record) {
    return record.getRecordingState() == AudioRecord.RECORDSTATE_RECORDING;
  }

  /** Returns how many samples it has given to {@code sink}, or an error code. */
  private synchronized int read(
      AudioRecord record, int count, boolean blocks, Consumer<Float> sink) {
    refusal = Permissions.whyNotHeld(Manifest.permission.RECORD_AUDIO);
    if (refusal != null) {
      throw new IllegalStateException(
          "startRecording() called on an uninitialized AudioRecord. " + refusal);
    }
    if (!isRecording(record)) {
      return 0;
    }
    recorder = record;
    int rate = record.getSampleRate();
    int channels = record.getChannelCount();
    int frames = count / channels;
    if (blocks) {
      await(record, (double) frames / rate);
    }
    if (sound == null) {
      if (blocks && (Environment.isTestsThread() || ++emptyReads > MOST_EMPTY_READS)) {
        throw new IllegalStateException(lack());
      }
      return 0;
    }
    long first = Math.round(heard * rate);
    frames = (int) Math.max(0, Math.min(frames, Math.round(played * rate) - first));
    for (int sample = 0; sample < frames * channels; sample++) {
      sink.accept(sound.at(first + sample / channels, sample % channels, rate, channels));
    }
    if (heard < sound.seconds()) {
      callsBeforeEnd = modelCalls.get();
    }
    heard = (double) (first + frames) / rate;
    return frames * channels;
  }

  private synchronized int refuse(String reason) {
    refusal = reason;
    return AudioRecord.ERROR_BAD_VALUE;
  }

  /** Returns when this much more sound has come, or the recording has stopped. */
  private void await(AudioRecord record, double seconds) {
    int polls = 0;
    while (isRecording(record)
        && (sound == null || played < heard + seconds || (stopsWhenHeard && isHeard()))) {
      polls = Environment.isTestWaiting() ? polls + 1 : 0;
      // The app's time cannot pass while the test waits for this thread.
      boolean holdsUpTest = Environment.isTestsThread() || polls > PATIENT_POLLS;
      if (!isClosed && (holdsUpTest || (sound != null && !hasClock))) {
        played = Math.max(played, heard + seconds);
        return;
      }
      try {
        // A thread that outlives its test sleeps for good, as a phone would end it with the app.
        wait(isClosed ? 0 : POLL_MILLIS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        return;
      }
    }
  }

  /** One is made for each read. */
  final class Source implements ShadowAudioRecord.AudioRecordSource {
    private final AudioRecord record;

    Source(AudioRecord record) {
      this.record = record;
    }

    @Override
    public int readInShortArray(short[] data, int offset, int count, boolean blocks) {
      ShortBuffer out = ShortBuffer.wrap(data, offset, count);
      return read(record, count, blocks, sample -> out.put((short) quantize(sample, Short.SIZE)));
    }

    @Override
    public int readInFloatArray(float[] data, int offset, int count, boolean blocks) {
      return read(record, count, blocks, FloatBuffer.wrap(data, offset, count)::put);
    }

    @Override
    public int readInByteArray(byte[] data, int offset, int size, boolean blocks) {
      return readBytes(ByteBuffer.wrap(data, offset, size), blocks);
    }

    /** A phone writes from the buffer's start, wherever its position is. */
    @Override
    public int readInDirectBuffer(ByteBuffer buffer, int size, boolean blocks) {
      if (!buffer.isDirect()) {
        return refuse("AudioRecord reads nothing into a ByteBuffer that is not direct.");
      }
      return readBytes(buffer.clear().limit(Math.min(size, buffer.capacity())), blocks);
    }

    private int readBytes(ByteBuffer out, boolean blocks) {
      out.order(ByteOrder.LITTLE_ENDIAN);
      int encoding = record.getAudioFormat();
      int size = AudioFormat.getBytesPerSample(encoding);
      int count =
          read(record, out.remaining() / size, blocks, sample -> put(out, sample, encoding, size));
      return count < 0 ? count : count * size;
    }
  }

  private static void put(ByteBuffer out, float sample, int encoding, int size) {
    if (encoding == AudioFormat.ENCODING_PCM_FLOAT) {
      out.putFloat(sample);
      return;
    }
    long value = quantize(sample, 8 * size) + (encoding == AudioFormat.ENCODING_PCM_8BIT ? 128 : 0);
    for (int i = 0; i < size; i++) {
      out.put((byte) (value >> 8 * i));
    }
  }

  private static long quantize(float sample, int bits) {
    long fullScale = 1L << bits - 1;
    return Math.max(-fullScale, Math.min(fullScale - 1, Math.round((double) sample * fullScale)));
  }
}
