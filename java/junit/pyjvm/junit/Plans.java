package pyjvm.junit;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.junit.jupiter.engine.JupiterTestEngine;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherConfig;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.vintage.engine.VintageTestEngine;

/**
 * Finds the tests of a class. Each leaf of JUnit's plan is one pytest item, known by a key that is
 * the same in every process.
 */
public final class Plans {
  /** What {@code Object.toString} puts in the name of a parameterised test. */
  private static final Pattern IDENTITY_HASH = Pattern.compile("(@|%40)[0-9a-f]{5,8}\\b");

  private static final String DETECT = "junit.jupiter.extensions.autodetection.";
  private static final String CRITICAL = "junit.platform.discovery.issue.severity.critical";

  private Plans() {}

  /** One row a test: its key, the class that it runs in, and its name. */
  public static String[][] list(ClassLoader loader, String className)
      throws ClassNotFoundException {
    // JUnit and Robolectric find their extensions through the context class loader.
    Thread thread = Thread.currentThread();
    ClassLoader previous = thread.getContextClassLoader();
    thread.setContextClassLoader(loader);
    try {
      return list(loader.loadClass(className));
    } finally {
      thread.setContextClassLoader(previous);
    }
  }

  private static String[][] list(Class<?> testClass) {
    LauncherDiscoveryRequestBuilder request = request(testClass);
    // JUnit 5 would only log that it passes over a test that is private or returns a value.
    if (request.build().getConfigurationParameters().get(CRITICAL).isEmpty()) {
      request.configurationParameter(CRITICAL, "warning");
    }
    TestPlan plan = launcher().discover(request.build());
    Map<String, String[]> rows = new LinkedHashMap<>();
    for (TestIdentifier leaf : leaves(plan)) {
      String[] row = {key(leaf.getUniqueId()), className(plan, leaf, testClass), name(leaf)};
      rows.putIfAbsent(row[0], row);
    }
    if (rows.isEmpty() && isHiddenFromJUnit4(testClass)) {
      throw new IllegalStateException(
          testClass.getName() + " has JUnit 4 tests, so the class must be public");
    }
    return rows.values().toArray(new String[0][]);
  }

  static TestPlan select(Launcher launcher, Class<?> testClass, Set<String> keys) {
    PostDiscoveryFilter filter = test -> FilterResult.includedIf(isWithin(test, keys));
    LauncherDiscoveryRequestBuilder request = request(testClass).filters(filter);
    if (!request
        .build()
        .getConfigurationParameters()
        .getBoolean(DETECT + "enabled")
        .orElse(false)) {
      request.configurationParameter(DETECT + "enabled", "true");
      request.configurationParameter(DETECT + "include", SkipWhenCancelled.class.getName());
    }
    return launcher.discover(request.build());
  }

  static Launcher launcher() {
    LauncherConfig.Builder config =
        LauncherConfig.builder()
            .enableTestEngineAutoRegistration(false)
            .enableTestExecutionListenerAutoRegistration(false)
            .addTestEngines(new VintageTestEngine(), new JupiterTestEngine());
    return LauncherFactory.create(config.build());
  }

  static String key(String uniqueId) {
    return IDENTITY_HASH.matcher(uniqueId).replaceAll("");
  }

  /** In the order in which they run. */
  static List<TestIdentifier> leaves(TestPlan plan) {
    List<TestIdentifier> leaves = new ArrayList<>();
    plan.accept(
        new TestPlan.Visitor() {
          @Override
          public void visit(TestIdentifier node) {
            if (node.getParentId().isPresent() && plan.getChildren(node).isEmpty()) {
              leaves.add(node);
            }
          }
        });
    return leaves;
  }

  private static LauncherDiscoveryRequestBuilder request(Class<?> testClass) {
    // Tests run one at a time, in step with pytest; pytest-xdist is the way to run them in
    // parallel.
    return LauncherDiscoveryRequestBuilder.request()
        .selectors(DiscoverySelectors.selectClass(testClass))
        .configurationParameter("junit.jupiter.execution.parallel.enabled", "false")
        .configurationParameter("junit.vintage.execution.parallel.enabled", "false");
  }

  private static boolean isWithin(TestDescriptor test, Set<String> keys) {
    return keys.contains(key(test.getUniqueId().toString()))
        || test.getParent().map(parent -> isWithin(parent, keys)).orElse(false);
  }

  private static String className(TestPlan plan, TestIdentifier node, Class<?> fallback) {
    TestSource source = node.getSource().orElse(null);
    if (source instanceof ClassSource) {
      return ((ClassSource) source).getClassName();
    }
    Optional<TestIdentifier> parent = plan.getParent(node);
    return parent.isPresent() ? className(plan, parent.get(), fallback) : fallback.getName();
  }

  private static String name(TestIdentifier leaf) {
    TestSource source = leaf.getSource().orElse(null);
    // JUnit 4's display name is the method with its parameters; JUnit 5's may be any sentence.
    return source instanceof MethodSource && !isJUnit4(leaf)
        ? ((MethodSource) source).getMethodName()
        : key(leaf.getDisplayName());
  }

  static boolean isJUnit4(TestIdentifier test) {
    return test.getUniqueId().startsWith("[engine:junit-vintage]");
  }

  /** The engine passes over such a class in silence, where JUnit 4 itself reports it. */
  private static boolean isHiddenFromJUnit4(Class<?> type) {
    Method[] methods = type.getMethods();
    return (type.getModifiers() & (Modifier.PUBLIC | Modifier.ABSTRACT)) == 0
        && Arrays.stream(methods).anyMatch(m -> m.isAnnotationPresent(org.junit.Test.class));
  }
}
