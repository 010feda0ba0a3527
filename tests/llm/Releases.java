import java.util.concurrent.Callable;
import org.pytorch.executorch.Module;
import org.pytorch.executorch.extension.llm.LlmCallback;
import org.pytorch.executorch.extension.llm.LlmModule;
import org.pytorch.executorch.extension.llm.LlmModuleConfig;

/** Prints what LlmModule does where releases differ. It compiles against every one. */
public final class Releases {
  private static final String MODEL = "/data/local/tmp/scripted.pte";
  private static final String TOKENIZER = "/data/local/tmp/tokenizer.json";

  private interface Use {
    void of(LlmModule module, LlmCallback callback);
  }

  public static void main(String[] arguments) {
    print("returns", () -> LlmModule.class.getMethod("load").getReturnType());
    print(
        "characters",
        () -> reply(0, (m, c) -> m.generate("?", c)).equals("?OK \u20ac\ud83d\ude00<|im_end|>"));
    print("short overload", () -> reply(0, (m, c) -> m.generate("z", 4, c)));
    print("same seqLen again", () -> reply(0, after("z", 4)));
    print("overflow", () -> reply(0, (m, c) -> m.generate("x".repeat(200), c)));
    print("after half a character", () -> reply(0, afterHalfACharacter()));
    print("prefill", () -> reply(0, prefilled()));
    print("hot", () -> reply(1.01f, (m, c) -> m.generate("z", 3, c, false)));
    print("missing file", () -> new LlmModule("/data/local/tmp/absent.pte", TOKENIZER, 0));
    print("released", () -> reply(0, released()));
    print("data path", () -> config().getDataPath() == null ? "none" : "empty");
    print("Module", () -> Module.load(MODEL).getMethods().length);
  }

  private static LlmModuleConfig config() {
    return LlmModuleConfig.create().modulePath(MODEL).tokenizerPath(TOKENIZER).build();
  }

  private static Use after(String prompt, int seqLen) {
    return (module, callback) -> {
      module.generate(prompt, seqLen, text -> {}, false);
      module.generate(prompt, seqLen, callback, false);
    };
  }

  private static Use afterHalfACharacter() {
    return (module, callback) -> {
      module.generate("?", 5, text -> {}, false);
      module.resetContext();
      module.generate("z", 4, callback, false);
    };
  }

  private static Use prefilled() {
    return (module, callback) -> {
      module.prefillPrompt("\n");
      module.generate("", callback);
    };
  }

  private static Use released() {
    return (module, callback) -> {
      module.resetNative();
      module.generate("z", callback);
    };
  }

  private static String reply(float temperature, Use use) {
    StringBuilder text = new StringBuilder();
    use.of(new LlmModule(MODEL, TOKENIZER, temperature), text::append);
    return text.toString();
  }

  private static void print(String name, Callable<Object> action) {
    Object outcome;
    try {
      outcome = action.call();
    } catch (Exception e) {
      outcome = e;
    }
    System.out.println(name + ": " + outcome.toString().replace('\n', ' '));
  }
}
