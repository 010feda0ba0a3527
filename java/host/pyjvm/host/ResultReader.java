package pyjvm.host;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.pytorch.IValue;
import pyjvm.frame.FrameReader;

/** Reads an engine's reply. As on a phone, a dict arrives as a HashMap and so loses its order. */
class ResultReader extends FrameReader {
  ResultReader(ByteBuffer frame) {
    super(frame);
  }

  @Override
  protected final ByteBuffer allocate(int size) {
    return NativeMemory.allocate(size);
  }

  @Override
  protected final <K> Map<K, IValue> newMap() {
    return new HashMap<>();
  }
}
