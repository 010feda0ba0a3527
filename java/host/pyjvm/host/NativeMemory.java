package pyjvm.host;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Counts the memory outside the heap that Java objects keep alive. The collector sees a 4 MB result
 * as a few small objects and would not run for it, so this asks for a collection when enough has
 * piled up.
 */
final class NativeMemory {
  private static final long ALLOWANCE = 96L << 20;

  /** What even the smallest tensor costs in Python and C++ objects. */
  private static final long OVERHEAD = 1024;

  private static final int SLAB = 8192;

  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  private static final Set<Claim> CLAIMS = new HashSet<>();
  private static final Map<Object, Block> BLOCKS = new HashMap<>();
  private static ByteBuffer slab = ByteBuffer.allocateDirect(0);
  private static long held;

  /** The least that was held since the last collection: an estimate of what is really in use. */
  private static long lowWater;

  private NativeMemory() {}

  private static final class Block {
    final Object key;
    long size;
    int claims;

    Block(Object key) {
      this.key = key;
    }
  }

  static final class Claim extends PhantomReference<Object> {
    private final Block block;
    private final Runnable release;

    private Claim(Object holder, Block block, Runnable release) {
      super(holder, COLLECTED);
      this.block = block;
      this.release = release;
    }

    /** Ends the claim without its release. Returns false if it had ended already. */
    boolean cancel() {
      synchronized (NativeMemory.class) {
        if (!CLAIMS.remove(this)) {
          return false;
        }
        held -= OVERHEAD;
        if (--block.claims == 0) {
          held -= BLOCKS.remove(block.key).size;
        }
        lowWater = Math.min(lowWater, held);
        return true;
      }
    }
  }

  /**
   * Notes that {@code holder} keeps a block alive; claims with equal keys count it once. When the
   * holder has been collected, {@code release} runs on any thread, so it must not block.
   */
  static synchronized Claim claim(Object holder, Object key, long size, Runnable release) {
    Block block = BLOCKS.computeIfAbsent(key, Block::new);
    held += OVERHEAD + Math.max(0, size - block.size);
    block.size = Math.max(size, block.size);
    block.claims++;
    Claim claim = new Claim(holder, block, release);
    CLAIMS.add(claim);
    // The allowance grows with what is in use, so a caller who keeps results pays for few
    // collections.
    if (held - lowWater > ALLOWANCE + lowWater / 4) {
      lowWater = held;
      System.gc();
    }
    return claim;
  }

  /** A buffer that Java frees by itself, though only when the collector has cause to run. */
  static ByteBuffer allocate(int size) {
    return size <= SLAB / 16 ? cut(size) : allocateAlone(size);
  }

  /** Small buffers share a slab, since the collector pays dearly for each that it must free. */
  private static synchronized ByteBuffer cut(int size) {
    int end = (size + 15) / 16 * 16;
    if (end > slab.remaining()) {
      slab = allocateAlone(SLAB);
    }
    ByteBuffer piece = slab.duplicate().limit(slab.position() + size).slice();
    slab.position(slab.position() + end);
    return piece;
  }

  private static ByteBuffer allocateAlone(int size) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(size);
    claim(buffer, new Object(), size, () -> {});
    return buffer;
  }

  static void releaseCollected() {
    for (Object next = COLLECTED.poll(); next != null; next = COLLECTED.poll()) {
      Claim claim = (Claim) next;
      if (claim.cancel()) {
        claim.release.run();
      }
    }
  }
}
