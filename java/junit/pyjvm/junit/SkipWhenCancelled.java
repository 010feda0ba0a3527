package pyjvm.junit;

import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Stops a JUnit 5 class early, as after {@code pytest -x}, without losing its clean-up. */
public final class SkipWhenCancelled implements ExecutionCondition {
  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    return Run.isCancelledHere()
        ? ConditionEvaluationResult.disabled("pytest has stopped")
        : ConditionEvaluationResult.enabled(null);
  }
}
