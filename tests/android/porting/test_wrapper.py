"""The migrated wrapper does for its caller what the old model did, or throws."""

import torch
from torch import Tensor, nn

from pyjvm_torch.android.codegen.flat_wrapper import migrated_wrapper
from pyjvm_torch.migration.lowering import lowered
from pyjvm_torch.targets import Target
from tests.migration.support import converted, saved
from tests.plugin.projects import run_pytest
from tests.project.support import write

TARGET = Target.parse("executorch:1.3.1")
TEST = """package app;

import static org.junit.Assert.*;

import java.nio.FloatBuffer;
import java.util.*;
import org.junit.Test;
import org.pytorch.executorch.Tensor;

public class NetTest {
  private final Net net = Net.load("net.pte");

  private static Tensor of(float value) {
    return Tensor.fromBlob(new float[] {value}, new long[] {1});
  }

  private static Map<String, Tensor> map(String... keys) {
    Map<String, Tensor> map = new LinkedHashMap<>();
    for (String key : keys) {
      map.put(key, of(key.charAt(0) - 'a' + 1));
    }
    return map;
  }

  @Test
  public void aWrittenArgumentIsCopiedBack() {
    FloatBuffer buffer = Tensor.allocateFloatBuffer(1).put(0, 10);
    Tensor total = Tensor.fromBlob(buffer, new long[] {1});
    net.forward(total, map("a", "b"), map("c", "d"));
    net.forward(total, map("a", "b"), map("c", "d"));
    assertEquals(16, buffer.get(0), 0);
  }

  @Test
  public void aMapThatIsReadByKeyMayHaveAnyOrder() {
    Tensor result = net.forward(of(0), map("a", "b"), map("d", "c"));
    assertArrayEquals(new float[] {1, 2, 4}, result.getDataAsFloatArray(), 0);
  }

  @Test
  public void aMapThatIsReadInOrderMustKeepIt() {
    assertThrows(IllegalArgumentException.class, () -> net.forward(of(0), map("b", "a"), map("c", "d")));
  }

  @Test
  public void aWrittenArgumentMustNotBeGivenTwice() {
    Map<String, Tensor> named = map("c", "d");
    assertThrows(IllegalArgumentException.class, () -> net.forward(named.get("d"), map("a", "b"), named));
  }
}
"""


class Fusion(nn.Module):
    def forward(self, total: Tensor, sensors: dict[str, Tensor], named: dict[str, Tensor]) -> Tensor:
        total += named["c"]
        return torch.cat([torch.cat(sensors.values()), named["d"]])


def test_written_arguments_and_the_order_of_maps(tmp_path):
    call = torch.ones(1), *({key: torch.ones(1) for key in keys} for keys in ("ab", "cd"))
    conversion = converted(saved(Fusion()), call)
    flat = conversion.flat
    files = {
        "pytest.ini": f"[pytest]\npyjvm_sources = src\npyjvm_target = {TARGET}\n",
        "net.pte": lowered({"forward": conversion.program}, {}, TARGET).content,
        "src/app/Net.java": migrated_wrapper(
            {"forward": flat.method}, {"forward": flat}, TARGET, "app", "Net", ""
        ),
        "src/app/NetTest.java": TEST,
    }
    result = run_pytest(write(tmp_path, files))
    assert list(result.outcomes.values()) == ["passed"] * 4, result.text
