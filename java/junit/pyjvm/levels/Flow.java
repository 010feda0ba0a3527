package pyjvm.levels;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.VarInsnNode;
import org.objectweb.asm.tree.analysis.Analyzer;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.Frame;
import org.objectweb.asm.tree.analysis.SourceInterpreter;
import org.objectweb.asm.tree.analysis.SourceValue;

/** Within one method, which instruction may follow which, and which may have made each operand. */
final class Flow {
  /** The indices of the instructions that may follow each one. */
  final List<Set<Integer>> successors = new ArrayList<>();

  private final Method method;
  private final Frame<SourceValue>[] frames;

  /** Stands for a parameter's value, which no instruction makes. */
  static final class Parameter extends VarInsnNode {
    Parameter(int slot) {
      super(Opcodes.ILOAD, slot);
    }
  }

  Flow(Method method) {
    this.method = method;
    method.node.instructions.forEach(each -> successors.add(new HashSet<>()));
    Analyzer<SourceValue> analyzer =
        new Analyzer<>(new Origins()) {
          @Override
          protected void newControlFlowEdge(int from, int to) {
            successors.get(from).add(to);
          }

          @Override
          protected boolean newControlFlowExceptionEdge(int from, int to) {
            successors.get(from).add(to);
            return true;
          }
        };
    try {
      frames = analyzer.analyze(method.owner.name, method.node);
    } catch (AnalyzerException e) {
      throw new VerifyError(method.owner.name + "." + method.node.name + ": " + e.getMessage());
    }
  }

  /** The steps that may have made an operand of this one. The last operand has the depth 0. */
  List<Step> origins(Step step, int depth) {
    Frame<SourceValue> frame = frames[step.index()];
    if (frame == null) {
      return List.of();
    }
    return frame.getStack(frame.getStackSize() - 1 - depth).insns.stream()
        .map(instruction -> new Step(method, instruction))
        .collect(Collectors.toList());
  }

  /** Follows a value through local variables and casts. */
  private static final class Origins extends SourceInterpreter {
    Origins() {
      super(Opcodes.ASM9);
    }

    @Override
    public SourceValue newParameterValue(boolean isInstanceMethod, int slot, Type type) {
      return new SourceValue(type.getSize(), new Parameter(slot));
    }

    @Override
    public SourceValue copyOperation(AbstractInsnNode instruction, SourceValue value) {
      return value;
    }

    @Override
    public SourceValue unaryOperation(AbstractInsnNode instruction, SourceValue value) {
      return instruction.getOpcode() == Opcodes.CHECKCAST
          ? value
          : super.unaryOperation(instruction, value);
    }
  }
}
