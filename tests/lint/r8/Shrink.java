import com.android.tools.r8.R8;
import java.nio.file.Path;

/** Runs R8 once for each file of its arguments, in one JVM. */
public final class Shrink {
  private Shrink() {}

  public static void main(String[] files) {
    for (String file : files) {
      R8.main(new String[] {"@" + Path.of(file)});
    }
  }
}
