package pyjvm.phone;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;

/**
 * Substitutes for the app's calls on a {@code ByteBuffer}. On Android a direct buffer lies in the
 * heap, and the buffer of a camera's frame cannot be read once that frame is closed.
 */
public final class Buffers {
  /**
   * The field by which a slice keeps its original alive. In an original, the JDK leaves it null.
   */
  private static final Field ATTACHMENT = attachmentField();

  private static volatile boolean isAnyClosed;

  private Buffers() {}

  /** What a direct buffer shares with its slices and duplicates. */
  private static final class Memory {
    /** Later slices hold this object in place of the original, which owns the bytes. */
    final ByteBuffer original;

    /** It is never read. It takes the room that the buffer would take in Android's heap. */
    byte[] heapShare;

    volatile boolean isClosed;

    Memory(ByteBuffer original) {
      this.original = original;
    }
  }

  private static Field attachmentField() {
    try {
      Field field = ByteBuffer.allocateDirect(0).getClass().getDeclaredField("att");
      field.setAccessible(true);
      return field;
    } catch (NoSuchFieldException e) {
      throw new LinkageError("This JDK's direct buffers are not supported. Use another JDK.", e);
    }
  }

  /** Null if the buffer has none, unless {@code creates} is set. */
  private static Memory memoryOf(ByteBuffer buffer, boolean creates) {
    try {
      Object attached = ATTACHMENT.get(buffer);
      if (attached instanceof ByteBuffer) {
        return memoryOf((ByteBuffer) attached, creates);
      }
      if (attached == null && creates) {
        attached = new Memory(buffer);
        ATTACHMENT.set(buffer, attached);
      }
      return attached instanceof Memory ? (Memory) attached : null;
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  /** From now on the app can read neither this direct buffer nor any that shares its memory. */
  public static void makeInaccessible(ByteBuffer buffer) {
    memoryOf(buffer, true).isClosed = true;
    isAnyClosed = true;
  }

  private static ByteBuffer open(ByteBuffer buffer) {
    Memory memory = isAnyClosed && buffer.isDirect() ? memoryOf(buffer, false) : null;
    if (memory != null && memory.isClosed) {
      throw new IllegalStateException(
          "buffer is inaccessible\nIts image was closed. Copy the pixels before close().");
    }
    return buffer;
  }

  public static ByteBuffer allocateDirect(int capacity) {
    byte[] heapShare = new byte[Math.max(0, capacity)];
    ByteBuffer buffer = ByteBuffer.allocateDirect(capacity);
    memoryOf(buffer, true).heapShare = heapShare;
    return buffer;
  }

  /** A copy would hide the app's later writes to either, so this fails and says why. */
  public static byte[] array(ByteBuffer buffer) {
    Memory memory = buffer.isDirect() ? memoryOf(buffer, false) : null;
    if (memory != null && memory.heapShare != null) {
      throw new UnsupportedOperationException(
          "array() of a direct buffer works on Android, but not on a desktop's Java. Copy the"
              + " bytes with get(byte[]) or put(byte[]), which work on both.");
    }
    return buffer.array();
  }

  public static byte get(ByteBuffer buffer) {
    return open(buffer).get();
  }

  public static byte get(ByteBuffer buffer, int index) {
    return open(buffer).get(index);
  }

  public static ByteBuffer get(ByteBuffer buffer, byte[] into) {
    return open(buffer).get(into);
  }

  public static ByteBuffer get(ByteBuffer buffer, byte[] into, int offset, int length) {
    return open(buffer).get(into, offset, length);
  }

  public static int getInt(ByteBuffer buffer) {
    return open(buffer).getInt();
  }

  public static int getInt(ByteBuffer buffer, int index) {
    return open(buffer).getInt(index);
  }

  public static ByteBuffer put(ByteBuffer buffer, ByteBuffer from) {
    return buffer.put(open(from));
  }

  public static ByteBuffer slice(ByteBuffer buffer) {
    return open(buffer).slice();
  }
}
