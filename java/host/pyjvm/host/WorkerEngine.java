package pyjvm.host;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.pytorch.IValue;

/** An engine in a child process, {@code pyjvm_torch.engine.worker}. Tensors are copied. */
final class WorkerEngine extends Engine {
  private final WorkerProcess worker;
  private final RequestWriter writer = new RequestWriter();

  WorkerEngine(List<String> command) {
    worker = WorkerProcess.start(command);
  }

  @Override
  IValue exchange(byte operation, long handle, IValue[] arguments) {
    try {
      writer.restart(9).put(operation).putLong(handle);
      writer.items(arguments);
      int requestSize = writer.room(0).position();
      int replySize = worker.ring(requestSize);
      return readReply(writer.room(replySize));
    } catch (IOException | UncheckedIOException e) {
      throw worker.death(e);
    } finally {
      writer.inputs.clear();
    }
  }

  private IValue readReply(ByteBuffer shared) {
    byte status = shared.get();
    ResultReader reader = new ResultReader(shared);
    IValue value = reader.read();
    for (IValue index : reader.readItems()) {
      Input changed = writer.inputs.get((int) index.toLong());
      if (!changed.buffer.isReadOnly()) {
        TensorBytes.copyIn(shared.position(changed.position), changed.buffer);
      }
    }
    return outcome(status, value);
  }

  @Override
  boolean isAlive() {
    return worker.isAlive();
  }

  private static final class Input {
    final Buffer buffer;
    final int position;

    Input(Buffer buffer, int position) {
      this.buffer = buffer;
      this.position = position;
    }
  }

  private final class RequestWriter extends FrameWriter {
    final List<Input> inputs = new ArrayList<>();

    @Override
    ByteBuffer enlarge(ByteBuffer old, int capacity) {
      return worker.map(capacity);
    }

    @Override
    void memory(Buffer buffer, int size) {
      ByteBuffer frame = room(size);
      inputs.add(new Input(buffer, frame.position()));
      TensorBytes.copyOut(buffer, frame);
      frame.position(frame.position() + size);
    }
  }
}
