package pyjvm.levels;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;

/** Says which API level a member needs, once the Android build has done its part. */
final class Platform {
  /** Compilers call these by themselves, or the build turns them into constants or other code. */
  private static final String GENERATED =
      "java/lang/(Record|MatchException|invoke/.*|runtime/.*)|android/(R|Manifest)\\$.*|\\[.*";

  private final Program program;
  private final Table table;
  private final Set<String> provided;
  private final int minSdk;
  private final Map<Handle, Integer> levels = new HashMap<>();

  /** {@code provided} has what the build adds: packages with a last slash, classes, and members. */
  Platform(Program program, Table table, Set<String> provided, int minSdk) {
    this.program = program;
    this.table = table;
    this.provided = provided;
    this.minSdk = minSdk;
  }

  /** The level that a use needs, if that is above {@code minSdk}, and otherwise 0. */
  int needed(Handle target) {
    return levels.computeIfAbsent(target, this::lookUp);
  }

  private int lookUp(Handle target) {
    // On Android, ConcurrentHashMap.keySet() is declared to give a Set.
    String owner = target.getOwner().replace("concurrent/ConcurrentHashMap$KeySetView", "Set");
    String member = Table.member(target.getName(), target.getDesc());
    int level;
    if (table.has(owner) || isOfTheJdk(owner)) {
      level = Math.min(table.level(owner, member), levelInObject(member));
      // Android's table leaves out hidden members, which the app's own build would have refused.
      level = level == Table.NEVER && !owner.startsWith("java") ? 0 : level;
    } else {
      level = mayBeInherited(target) ? levelInSupertypes(owner, member) : 0;
    }
    return level <= minSdk || owner.matches(GENERATED) || isProvided(owner, member) ? 0 : level;
  }

  private int levelInObject(String member) {
    boolean isInherited = !member.isEmpty() && !member.startsWith("<");
    return isInherited ? table.level("java/lang/Object", member) : Table.NEVER;
  }

  private static boolean isOfTheJdk(String owner) {
    return owner.startsWith("java/")
        || (owner.startsWith("javax/")
            && ClassLoader.getPlatformClassLoader().getResource(owner + ".class") != null);
  }

  private boolean mayBeInherited(Handle target) {
    boolean isStatic =
        target.getTag() == Opcodes.H_INVOKESTATIC || target.getTag() == Opcodes.H_GETSTATIC;
    return !target.getName().equals("<init>") && (!isStatic || program.isOwn(target.getOwner()));
  }

  private int levelInSupertypes(String owner, String member) {
    int level = inheritedLevel(owner, member);
    boolean isOverridden =
        level > minSdk
            && program.supertypes(owner).stream()
                .filter(name -> !name.startsWith("android/") && !isOfTheJdk(name))
                .anyMatch(name -> program.declares(name, member));
    return isOverridden ? 0 : level;
  }

  /** The level from which one of Android's classes above this one has the member, or 0. */
  int inheritedLevel(String owner, String member) {
    int level =
        program.supertypes(owner).stream()
            .mapToInt(each -> table.level(each, member))
            .min()
            .orElse(0);
    return level == Table.NEVER ? 0 : level;
  }

  private boolean isProvided(String owner, String member) {
    return provided.contains(owner)
        || (member.isEmpty() && provided.stream().anyMatch(each -> each.startsWith(owner + "#")))
        || provided.contains(owner.substring(0, owner.lastIndexOf('/') + 1))
        || program.supertypes(owner).stream()
            .anyMatch(each -> provided.contains(each + "#" + member));
  }
}
