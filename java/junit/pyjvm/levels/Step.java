package pyjvm.levels;

import java.util.Arrays;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** One instruction of a method. */
final class Step {
  final Method method;
  final AbstractInsnNode instruction;

  Step(Method method, AbstractInsnNode instruction) {
    this.method = method;
    this.instruction = instruction;
  }

  /**
   * The field or method that this uses, or that it makes a lambda of. Null if there is none. Of the
   * handle's tag, only the difference between static and other members is reliable.
   */
  Handle target() {
    int opcode = instruction.getOpcode();
    if (instruction instanceof MethodInsnNode) {
      MethodInsnNode call = (MethodInsnNode) instruction;
      int tag = opcode == Opcodes.INVOKESTATIC ? Opcodes.H_INVOKESTATIC : Opcodes.H_INVOKEVIRTUAL;
      return new Handle(tag, call.owner, call.name, call.desc, call.itf);
    } else if (instruction instanceof FieldInsnNode) {
      FieldInsnNode field = (FieldInsnNode) instruction;
      int tag = opcode <= Opcodes.PUTSTATIC ? Opcodes.H_GETSTATIC : Opcodes.H_GETFIELD;
      return new Handle(tag, field.owner, field.name, field.desc, false);
    } else if (instruction instanceof InvokeDynamicInsnNode) {
      InvokeDynamicInsnNode call = (InvokeDynamicInsnNode) instruction;
      return Arrays.stream(call.bsmArgs)
          .filter(
              each -> each instanceof Handle && call.bsm.getOwner().endsWith("LambdaMetafactory"))
          .map(Handle.class::cast)
          .findFirst()
          .orElse(null);
    }
    return null;
  }

  boolean is(int... opcodes) {
    return Arrays.stream(opcodes).anyMatch(opcode -> opcode == instruction.getOpcode());
  }

  /** The next instruction of this kind in the method's text, or null. */
  Step next(int... opcodes) {
    for (AbstractInsnNode later = instruction.getNext(); later != null; later = later.getNext()) {
      if (new Step(method, later).is(opcodes)) {
        return new Step(method, later);
      }
    }
    return null;
  }

  int index() {
    return method.node.instructions.indexOf(instruction);
  }
}
