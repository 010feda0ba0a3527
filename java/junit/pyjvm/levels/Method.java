package pyjvm.levels;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** A method's code, with its class. There is one object for each, so it can be a map's key. */
final class Method {
  final ClassNode owner;
  final MethodNode node;

  Method(ClassNode owner, MethodNode node) {
    this.owner = owner;
    this.node = node;
  }

  boolean is(int access) {
    return (node.access & access) != 0;
  }

  List<Step> steps() {
    return Arrays.stream(node.instructions.toArray())
        .map(instruction -> new Step(this, instruction))
        .collect(Collectors.toList());
  }
}
