package pyjvm.host;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.pytorch.DType;
import org.pytorch.IValue;

/** Copies of the calls that an app makes of its models during one test, for Python to look at. */
public final class ModelCalls {
  /** How many have begun, ever. */
  public static final AtomicLong BEGUN = new AtomicLong();

  /** The first calls get this much memory, and so do the latest. The very latest is always kept. */
  private static final long BUDGET_BYTES = 32 << 20;

  /**
   * Far more than a call takes, so that Python never has more than some thousands to go through.
   */
  private static final int OVERHEAD_BYTES = 4096;

  private static volatile ModelCalls current;

  private final List<Call> first = new ArrayList<>();
  private final Deque<Call> latest = new ArrayDeque<>();
  private long firstBytes;
  private long latestBytes;
  private int count;

  /** Its values are frames of items. The result is null if the call threw. */
  public static final class Call {
    public String method;
    public boolean isExecuTorch;
    public ByteBuffer inputs;
    public ByteBuffer result;

    /** Its place among all the calls, those that were dropped included. */
    public int index;

    private long size() {
      return (long) OVERHEAD_BYTES + inputs.capacity() + (result == null ? 0 : result.capacity());
    }
  }

  private ModelCalls() {}

  /** Forgets all earlier calls, and records those from now on. */
  public static void start() {
    current = new ModelCalls();
  }

  public static void stop() {
    current = null;
  }

  /** Those that have ended and are still kept, in order. */
  public static Call[] kept() {
    ModelCalls calls = current;
    return calls == null ? new Call[0] : calls.list();
  }

  /** Makes a call, and records it if a test is watching. */
  static IValue record(
      String method, boolean isExecuTorch, IValue[] inputs, Supplier<IValue> model) {
    ModelCalls calls = current;
    if (calls == null || isPythonsOwn()) {
      return model.get();
    }
    Call call = new Call();
    call.method = method;
    call.isExecuTorch = isExecuTorch;
    // Before the call, since a model may change its inputs.
    call.inputs = new Copier().copy(inputs);
    BEGUN.incrementAndGet();
    try {
      IValue result = model.get();
      call.result = new Copier().copy(result);
      return result;
    } finally {
      calls.add(call);
    }
  }

  private static boolean isPythonsOwn() {
    String mirror = Mirror.class.getName();
    return StackWalker.getInstance()
        .walk(frames -> frames.anyMatch(each -> each.getClassName().equals(mirror)));
  }

  private synchronized void add(Call call) {
    call.index = count++;
    if (latest.isEmpty() && (first.isEmpty() || firstBytes + call.size() <= BUDGET_BYTES)) {
      first.add(call);
      firstBytes += call.size();
      return;
    }
    latest.add(call);
    latestBytes += call.size();
    while (latestBytes > BUDGET_BYTES && latest.size() > 1) {
      latestBytes -= latest.remove().size();
    }
  }

  private synchronized Call[] list() {
    List<Call> all = new ArrayList<>(first);
    all.addAll(latest);
    return all.toArray(new Call[0]);
  }

  /** Writes a frame that holds its tensors' bytes, outside the heap that the app needs. */
  private static final class Copier extends FrameWriter {
    ByteBuffer copy(IValue... values) {
      items(values);
      ByteBuffer frame = room(0);
      return frame.hasRemaining() ? enlarge(frame, frame.position()).clear() : frame.clear();
    }

    @Override
    ByteBuffer enlarge(ByteBuffer old, int capacity) {
      return NativeMemory.allocate(capacity).put(old.flip());
    }

    @Override
    void memory(Buffer buffer, int size, DType dtype) {
      ByteBuffer frame = room(size);
      TensorBytes.copyOut(buffer, frame);
      frame.position(frame.position() + size);
    }
  }
}
