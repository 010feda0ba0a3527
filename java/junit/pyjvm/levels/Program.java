package pyjvm.levels;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Handle;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** The app's classes, with who uses what among them. Its libraries' classes are read on demand. */
final class Program {
  final List<Method> methods = new ArrayList<>();

  private final Function<String, byte[]> classFiles;
  private final Map<String, Optional<ClassNode>> classes = new HashMap<>();
  private final Set<String> own = new LinkedHashSet<>();
  private final Map<MethodNode, Method> byNode = new HashMap<>();
  private final Map<String, Set<String>> supertypes = new HashMap<>();

  /** By the member's name and descriptor. Null until it is needed, which in most apps it is not. */
  private Map<String, List<Step>> uses;

  Program(List<ClassNode> app, Function<String, byte[]> classFiles) {
    this.classFiles = classFiles;
    for (ClassNode type : app) {
      classes.put(type.name, Optional.of(type));
      own.add(type.name);
      methods.addAll(methodsOf(type));
    }
  }

  boolean isOwn(String className) {
    return own.contains(className);
  }

  /** Null if there is no such class. */
  ClassNode find(String name) {
    return classes
        .computeIfAbsent(
            name, key -> Optional.ofNullable(classFiles.apply(key)).map(Program::parse))
        .orElse(null);
  }

  private static ClassNode parse(byte[] classFile) {
    ClassNode type = new ClassNode();
    new ClassReader(classFile).accept(type, ClassReader.SKIP_FRAMES | ClassReader.SKIP_DEBUG);
    return type;
  }

  List<Method> methodsOf(ClassNode type) {
    return type.methods.stream()
        .map(node -> byNode.computeIfAbsent(node, key -> new Method(type, key)))
        .collect(Collectors.toList());
  }

  /** The class itself, then its superclasses and their interfaces, then its own interfaces. */
  Set<String> supertypes(String name) {
    if (!supertypes.containsKey(name)) {
      Set<String> all = new LinkedHashSet<>(List.of(name));
      supertypes.put(name, all);
      parents(name).forEach(parent -> all.addAll(supertypes(parent)));
    }
    return supertypes.get(name);
  }

  /** Of a library's class this reads only the header, which is far quicker than the rest. */
  private List<String> parents(String name) {
    List<String> parents = new ArrayList<>();
    byte[] classFile = isOwn(name) ? null : classFiles.apply(name);
    if (isOwn(name)) {
      parents.add(find(name).superName);
      parents.addAll(find(name).interfaces);
    } else if (classFile != null) {
      ClassReader header = new ClassReader(classFile);
      parents.add(header.getSuperName());
      parents.addAll(List.of(header.getInterfaces()));
    }
    parents.remove(null);
    return parents;
  }

  boolean declares(String className, String member) {
    ClassNode type = find(className);
    return type != null
        && (type.fields.stream().anyMatch(field -> field.name.equals(member))
            || type.methods.stream().anyMatch(m -> Table.member(m.name, m.desc).equals(member)));
  }

  /** The method of the app or of a library that this names, or null. */
  Method resolve(Handle target) {
    return supertypes(target.getOwner()).stream()
        .filter(name -> !name.startsWith("java/") && !name.startsWith("android/"))
        .map(this::find)
        .filter(type -> type != null)
        .flatMap(type -> methodsOf(type).stream())
        .filter(m -> m.node.name.equals(target.getName()) && m.node.desc.equals(target.getDesc()))
        .findFirst()
        .orElse(null);
  }

  /** The method, and each of the app's that overrides it. */
  List<Method> withOverrides(Method base) {
    List<Method> found = new ArrayList<>(List.of(base));
    methods.stream()
        .filter(m -> m != base && m.node.name.equals(base.node.name))
        .filter(m -> m.node.desc.equals(base.node.desc))
        .filter(m -> supertypes(m.owner.name).contains(base.owner.name))
        .forEach(found::add);
    return found;
  }

  /** The app's steps that may use this member, also by way of a supertype or a subtype. */
  List<Step> usesOf(String owner, String name, String descriptor) {
    if (uses == null) {
      uses =
          methods.stream()
              .flatMap(method -> method.steps().stream())
              .filter(step -> step.target() != null)
              .collect(Collectors.groupingBy(s -> s.target().getName() + s.target().getDesc()));
    }
    return uses.getOrDefault(name + descriptor, List.of()).stream()
        .filter(step -> mayMean(step.target(), owner))
        .collect(Collectors.toList());
  }

  private boolean mayMean(Handle target, String owner) {
    return target.getOwner().equals(owner)
        || (!target.getName().equals("<init>")
            && isOwn(target.getOwner())
            && (supertypes(target.getOwner()).contains(owner)
                || supertypes(owner).contains(target.getOwner())));
  }

  List<Step> callersOf(Method method) {
    return usesOf(method.owner.name, method.node.name, method.node.desc);
  }
}
