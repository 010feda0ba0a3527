package pyjvm.levels;

import static org.objectweb.asm.Opcodes.*;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.VarInsnNode;

/**
 * One search for a way by which a step can run below some API level: out through the callers of its
 * method and the creators of its class, to code that Android or a test may call.
 */
final class Exposure {
  private static final String MISSING_API =
      "java/lang/(NoSuch(Method|Field)|NoClassDefFound|IncompatibleClassChange|Linkage)Error";

  private static final String LAMBDA = ".*(Runnable|Callable|function).*";

  private final Program program;
  private final Platform platform;
  private final Guards guards;
  private final int level;

  /** Those on the way so far, and those that have been found to be safe. */
  private final Set<Method> closed = new HashSet<>();

  private final Set<Method> exposed = new HashSet<>();

  Exposure(Program program, Platform platform, Guards guards, int level) {
    this.program = program;
    this.platform = platform;
    this.guards = guards;
    this.level = level;
  }

  boolean reaches(Step step) {
    return Annotations.requiredLevel(step.method, program) < level
        && !catchesTheError(step)
        && guards.levelAt(step) < level
        && reaches(step.method);
  }

  private static boolean catchesTheError(Step step) {
    InsnList code = step.method.node.instructions;
    for (TryCatchBlockNode block : step.method.node.tryCatchBlocks) {
      boolean isInside =
          code.indexOf(block.start) < step.index() && step.index() < code.indexOf(block.end);
      if (isInside && block.type != null && block.type.matches(MISSING_API)) {
        return true;
      }
    }
    return false;
  }

  private boolean reaches(Method method) {
    if (closed.add(method) && isCalled(method) && hasAReceiver(method)) {
      exposed.add(method);
    }
    return exposed.contains(method);
  }

  private boolean isCalled(Method method) {
    if (method.node.name.equals("<clinit>")) {
      return isLoaded(method);
    }
    String member = Table.member(method.node.name, method.node.desc);
    boolean canOverride = !method.is(ACC_STATIC | ACC_PRIVATE) && !member.startsWith("<");
    if (canOverride && overrides(method, member)) {
      // Android calls a callback only from the level that has it.
      return platform.inheritedLevel(method.owner.name, member) < level;
    }
    List<Step> callers = program.callersOf(method);
    if (callers.stream().allMatch(caller -> isPartOf(caller.method, method))) {
      return !method.is(ACC_SYNTHETIC) || method.is(ACC_BRIDGE);
    }
    return callers.stream().anyMatch(this::runsWhatItNames);
  }

  /**
   * Whether the caller is the method itself, or what Kotlin has made for it: the lambda that
   * recomposes it, the continuation that resumes it, or its twin for default arguments.
   */
  private boolean isPartOf(Method caller, Method method) {
    String name = method.node.name;
    boolean isItsHelper =
        caller.owner == method.owner
            ? caller.node.name.startsWith(name + "$lambda")
                || (caller.node.name.equals(name + "$default")
                    && program.callersOf(caller).isEmpty())
            : caller.owner.name.startsWith(method.owner.name + "$" + name + "$");
    return caller == method || isItsHelper;
  }

  private boolean overrides(Method method, String member) {
    return platform.inheritedLevel(method.owner.name, member) > 0
        || program.supertypes(method.owner.name).stream()
            .filter(name -> !program.isOwn(name) && !name.matches("(android|java)/.*"))
            .anyMatch(name -> program.declares(name, member));
  }

  private boolean hasAReceiver(Method method) {
    if (method.is(ACC_STATIC) || method.node.name.equals("<init>")) {
      return true;
    }
    List<Method> constructors =
        program.methodsOf(method.owner).stream()
            .filter(each -> each.node.name.equals("<init>"))
            .collect(Collectors.toList());
    // With no creator in the app's code, it is Android or a test that makes the object.
    List<Step> creators =
        constructors.stream()
            .flatMap(each -> program.callersOf(each).stream())
            .filter(each -> each.method.owner != method.owner || each.method.is(ACC_STATIC))
            .collect(Collectors.toList());
    return creators.isEmpty() || creators.stream().anyMatch(this::runsWhatItNames);
  }

  private boolean isLoaded(Method initializer) {
    List<Step> users =
        program.methods.stream()
            .filter(each -> each.owner != initializer.owner)
            .flatMap(each -> each.steps().stream())
            .filter(s -> s.target() != null && s.target().getOwner().equals(initializer.owner.name))
            .collect(Collectors.toList());
    boolean isMadeByAndroid =
        program.supertypes(initializer.owner.name).stream().anyMatch(n -> n.startsWith("android/"));
    return users.isEmpty() || isMadeByAndroid || users.stream().anyMatch(this::reaches);
  }

  /** For a step that calls a method, or that makes an object or a lambda. */
  private boolean runsWhatItNames(Step step) {
    if (!step.is(INVOKEDYNAMIC) && !step.target().getName().equals("<init>")) {
      return reaches(step);
    }
    if (step.method.node.name.equals("<clinit>") && step.next(PUTSTATIC) != null) {
      // Kotlin keeps each object, and each lambda that captures nothing, in a static field.
      Step store = step.next(PUTSTATIC);
      List<Step> readers =
          program.usesOf(
              store.target().getOwner(), store.target().getName(), store.target().getDesc());
      readers.removeIf(each -> !each.is(GETSTATIC) || each.method == step.method);
      return readers.isEmpty() ? reaches(step) : readers.stream().anyMatch(this::handsOn);
    }
    return handsOn(step);
  }

  /** False also if the value goes to a helper such as {@code ifAtLeast(33, () -> ...)}. */
  private boolean handsOn(Step value) {
    Step call = value.next(INVOKESTATIC, INVOKEVIRTUAL, INVOKEINTERFACE, INVOKESPECIAL);
    boolean takesALambda = call != null && call.target().getDesc().matches(LAMBDA);
    Method helper = takesALambda ? program.resolve(call.target()) : null;
    return !(helper != null && guardsItsLambda(helper)) && reaches(value);
  }

  private boolean guardsItsLambda(Method helper) {
    if (!program.isOwn(helper.owner.name)) {
      return Annotations.saysItChecksTheLevel(helper);
    }
    Set<Integer> slots = new HashSet<>();
    int slot = helper.is(ACC_STATIC) ? 0 : 1;
    for (Type parameter : Type.getArgumentTypes(helper.node.desc)) {
      if (parameter.getClassName().matches(LAMBDA)) {
        slots.add(slot);
      }
      slot += parameter.getSize();
    }
    List<Step> uses = helper.steps();
    uses.removeIf(each -> !each.is(ALOAD) || !slots.contains(((VarInsnNode) each.instruction).var));
    // Kotlin checks each parameter for null, and passes its name for the message.
    uses.removeIf(each -> each.instruction.getNext().getOpcode() == LDC);
    return !uses.isEmpty() && uses.stream().allMatch(each -> guards.levelAt(each) >= level);
  }
}
