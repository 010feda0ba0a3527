package pyjvm.levels;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.LineNumberNode;

/** Finds the line of source behind a step. Kotlin numbers inlined code by a map in the class. */
final class Lines {
  /** A first line in a file, that file's number, a count of lines, and their first new number. */
  private static final Pattern RANGE = Pattern.compile("(?m)^(\\d+)#(\\d+)(?:,(\\d+))?:(\\d+)$");

  private Lines() {}

  /** The name of the app's file from which the class was compiled. */
  static String fileOf(ClassNode type, Program program) {
    // Such a class is a copy of a library's, with the app's lambda inlined into it.
    String outermost = type.name.replaceFirst("\\$.*", "");
    boolean isCopy = type.name.contains("$$inlined$") && program.isOwn(outermost);
    return String.valueOf((isCopy ? program.find(outermost) : type).sourceFile);
  }

  /** The step's line in this file, or for inlined code the line of its call. */
  static int lineOf(Step step, String file) {
    for (AbstractInsnNode at = step.instruction; at != null; at = at.getPrevious()) {
      int line = at instanceof LineNumberNode ? inFile(((LineNumberNode) at).line, step, file) : 0;
      if (line > 0) {
        return line;
      }
    }
    return 1;
  }

  private static int inFile(int line, Step step, String file) {
    String map = step.method.owner.sourceDebug;
    if (map == null) {
      return line;
    }
    for (Matcher range = RANGE.matcher(map); range.find(); ) {
      int offset = line - Integer.parseInt(range.group(4));
      if (offset >= 0 && offset < (range.group(3) == null ? 1 : Integer.parseInt(range.group(3)))) {
        boolean isInFile = map.contains("\n+ " + range.group(2) + " " + file + "\n");
        return isInFile ? Integer.parseInt(range.group(1)) + offset : 0;
      }
    }
    return 0;
  }
}
