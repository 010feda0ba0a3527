package pyjvm.host;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;

/**
 * JNI's {@code GetDirectBufferAddress} and {@code NewDirectByteBuffer}, without JNI. Only a JVM
 * that Python started loads this class, and Python opens {@code java.nio} to it.
 */
final class Addresses {
  private static final Field ADDRESS;
  private static final Field OWNER;
  private static final Constructor<?> WRAP;

  static {
    try {
      ADDRESS = Buffer.class.getDeclaredField("address");
      ADDRESS.setAccessible(true);
      Class<?> size = Runtime.version().feature() < 21 ? int.class : long.class;
      Class<?> direct = Class.forName("java.nio.DirectByteBuffer");
      OWNER = direct.getDeclaredField("att");
      OWNER.setAccessible(true);
      WRAP = direct.getDeclaredConstructor(long.class, size);
      WRAP.setAccessible(true);
    } catch (ReflectiveOperationException e) {
      throw new SetupException("This JVM's buffers cannot be shared. Use an OpenJDK, 11 to 25.", e);
    }
  }

  private Addresses() {}

  static long of(Buffer direct) {
    try {
      return ADDRESS.getLong(direct);
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  /**
   * A buffer over memory that is not its own. It and all its views keep {@code owner} reachable.
   */
  static ByteBuffer wrap(long address, int size, Object owner) {
    try {
      ByteBuffer buffer = (ByteBuffer) WRAP.newInstance(address, size);
      OWNER.set(buffer, owner);
      return buffer;
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }
}
