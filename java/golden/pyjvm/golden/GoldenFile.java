package pyjvm.golden;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.Buffer;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;
import pyjvm.frame.FrameFormat;

/**
 * What the goldens of PyTorch Mobile and of ExecuTorch share. It needs only Android API 21. A
 * failed check is an {@link AssertionError}. No method closes a stream.
 */
public abstract class GoldenFile<C extends GoldenCall> {
  private static final byte[] MAGIC = {
    (byte) 0x89, 'G', 'O', 'L', 'D', 'E', 'N', '\r', '\n', 0x1a, '\n', 0
  };
  private static final int VERSION = 3;
  private static final int HEAD_SIZE = MAGIC.length + 8;
  private static final int BLOCK_SIZE = 1 << 16;
  private static final String RESTORE =
      " Restore it from version control, or export or record the model again.";

  private final String modelSha256;
  private final String source;
  private final List<C> calls = new ArrayList<>();

  GoldenFile(InputStream stream) throws IOException {
    byte[] content = readAll(stream);
    if (content.length < HEAD_SIZE || !Arrays.equals(MAGIC, Arrays.copyOf(content, MAGIC.length))) {
      throw new IOException(
          "This is not a pyjvm-torch golden. If it was one, it was cut short, changed as text,"
              + " or left as a Git LFS pointer."
              + RESTORE);
    }
    ByteBuffer rest = ByteBuffer.wrap(content, MAGIC.length, content.length - MAGIC.length);
    int version = rest.order(ByteOrder.LITTLE_ENDIAN).getInt();
    if (version < 1 || version > VERSION) {
      throw new IOException(
          Text.format(
              "This is a golden of version %d, and we read 1 to %d. Upgrade pyjvm-torch.",
              version, VERSION));
    }
    CRC32 checksum = new CRC32();
    checksum.update(content, HEAD_SIZE, content.length - HEAD_SIZE);
    if (rest.getInt() != (int) checksum.getValue()) {
      throw new IOException("This is a damaged golden. Its checksum is wrong." + RESTORE);
    }
    try {
      Map<String, Value> header = ValueReader.decode(nextFrame(rest)).toDictStringKey();
      modelSha256 = field(header, "model_sha256").toStr();
      source = field(header, "source").toStr();
      do {
        calls.add(readCall(calls.size() + 1, version, rest));
      } while (rest.hasRemaining());
    } catch (IllegalArgumentException | IllegalStateException | BufferUnderflowException e) {
      throw new IOException("This is a damaged golden (" + e + ")." + RESTORE, e);
    }
  }

  /** Damage must show here, and not halfway through a replay. */
  abstract C readCall(int number, int version, ByteBuffer body);

  /** Where the expected results came from: eager, reference, torchscript, migrated or snapshot. */
  public String source() {
    return source;
  }

  /** A snapshot shows that results are unchanged, and not that they match eager PyTorch. */
  public boolean isSnapshot() {
    return source.equals("snapshot");
  }

  public List<C> calls() {
    return Collections.unmodifiableList(calls);
  }

  /** Fails unless these are the bytes of the model file that this golden was made for. */
  public void checkModel(InputStream model) throws IOException {
    String digest = sha256(model);
    if (!digest.equals(modelSha256)) {
      throw new AssertionError(
          Text.format(
              "The golden belongs to another build of the model: it was made for SHA-256 %.12s,"
                  + " and the file has %.12s. Export the model again, or copy the golden that was"
                  + " written with this build.",
              modelSha256, digest));
    }
  }

  /** Fails with each of these messages that is not null. */
  static void failWith(List<String> failures) {
    failures.removeAll(Collections.singleton(null));
    if (!failures.isEmpty()) {
      throw new AssertionError(Text.join("\n", failures));
    }
  }

  static ByteBuffer nextFrame(ByteBuffer body) {
    int length = body.getInt();
    require(length >= 0 && length <= body.remaining(), "it is cut short");
    ByteBuffer frame = ByteBuffer.wrap(body.array(), body.position(), length);
    // ByteBuffer has its own position(int) since Java 9, which Android lacks.
    ((Buffer) body).position(frame.limit());
    return frame;
  }

  static Value field(Map<String, Value> fields, String name) {
    require(fields.containsKey(name), name + " is missing");
    return fields.get(name);
  }

  static void require(boolean condition, String fault) {
    if (!condition) {
      throw new IllegalArgumentException(fault);
    }
  }

  private static byte[] readAll(InputStream stream) throws IOException {
    ByteArrayOutputStream content = new ByteArrayOutputStream();
    byte[] block = new byte[BLOCK_SIZE];
    for (int size; (size = stream.read(block)) >= 0; ) {
      if (size > FrameFormat.MAX_BYTES - content.size()) {
        throw new IOException("This is too large to be a pyjvm-torch golden.");
      }
      content.write(block, 0, size);
    }
    return content.toByteArray();
  }

  private static String sha256(InputStream stream) throws IOException {
    MessageDigest digest;
    try {
      digest = MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("Every Java platform must have SHA-256", e);
    }
    byte[] block = new byte[BLOCK_SIZE];
    for (int size; (size = stream.read(block)) >= 0; ) {
      digest.update(block, 0, size);
    }
    return Text.format("%064x", new BigInteger(1, digest.digest()));
  }
}
