from pathlib import Path

import pytest
import torch

from pyjvm_torch import torch_internals
from tests.plugin.projects import copy


class Mean(torch.nn.Module):
    def forward(self, values):
        return values.mean()

    @torch.jit.export
    def scale(self, values, factor: float):
        return {"scaled": values.mul_(factor)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = copy(Path(__file__).with_name("project"), tmp_path_factory.mktemp("inputs"))
    (project / "cases.py").rename(project / "test_cases.py")
    (project / "src/main/assets").mkdir()
    torch_internals.script(Mean())._save_for_lite_interpreter(str(project / "src/main/assets/mean.ptl"))
    return project
