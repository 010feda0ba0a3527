package pyjvm.levels;

import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** Reads the annotations by which code says that it needs, or tests for, an API level. */
final class Annotations {
  private Annotations() {}

  /** The level that the method or a class around it requires, or 0. */
  static int requiredLevel(Method method, Program program) {
    // Kotlin leaves them off the methods that it adds for default arguments and for properties.
    String declared = method.node.name.replace("$default", "");
    String property = declared.replaceFirst("^set", "get") + "$annotations";
    int level = 0;
    for (MethodNode each : method.owner.methods) {
      boolean isOriginal = each.name.equals(declared) && !declared.equals(method.node.name);
      if (each == method.node || isOriginal || each.name.equals(property)) {
        level = Math.max(level, requiredBy(each.invisibleAnnotations, each.visibleAnnotations));
      }
    }
    for (String name = method.owner.name;
        !name.isEmpty();
        name = name.replaceFirst("\\$?[^$]*$", "")) {
      ClassNode type = program.isOwn(name) ? program.find(name) : new ClassNode();
      level = Math.max(level, requiredBy(type.invisibleAnnotations, type.visibleAnnotations));
    }
    return level;
  }

  static boolean saysItChecksTheLevel(Method method) {
    return all(method.node.invisibleAnnotations, method.node.visibleAnnotations)
        .anyMatch(each -> each.desc.endsWith("/ChecksSdkIntAtLeast;"));
  }

  private static Stream<AnnotationNode> all(List<AnnotationNode> some, List<AnnotationNode> more) {
    return Stream.of(some, more).filter(Objects::nonNull).flatMap(List::stream);
  }

  private static int requiredBy(List<AnnotationNode> some, List<AnnotationNode> more) {
    return all(some, more).mapToInt(Annotations::requiredBy).max().orElse(0);
  }

  private static int requiredBy(AnnotationNode annotation) {
    List<Object> values = Objects.requireNonNullElse(annotation.values, List.of());
    if (annotation.desc.matches(".*/(RequiresApi|TargetApi);")) {
      return values.stream().mapToInt(v -> v instanceof Integer ? (Integer) v : 0).max().orElse(0);
    }
    boolean isSuppressed =
        annotation.desc.endsWith("/SuppressLint;")
            && values.toString().matches(".*\\b(NewApi|all)\\b.*");
    return isSuppressed || annotation.desc.endsWith("/RequiresExtension;") ? Guards.EXCUSED : 0;
  }
}
