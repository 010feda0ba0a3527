import json
import shutil

import numpy as np
import pytest

from pyjvm_torch import torch_internals
from pyjvm_torch.cli import main
from pyjvm_torch.parity.isolation import isolated
from tests.comparing.support import CLASSES, PICTURES, classifier, save
from tests.parity.layers.models import with_fault


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Two classifiers that differ in one layer, and a folder of their inputs."""
    folder = tmp_path_factory.mktemp("compared")
    labels = {"labels.txt": "\n".join(CLASSES)}
    with isolated():
        for name, module in [("old", classifier()), ("new", with_fault(classifier(), "blocks.1.conv1", 1.5))]:
            save(torch_internals.trace(module, PICTURES[0]), folder / f"{name}.ptl", labels)
    (folder / "data").mkdir()
    for number, picture in enumerate(PICTURES):
        np.save(folder / "data" / f"{number}.npy", picture.numpy())
    return folder


@pytest.fixture
def folder(built, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(built, tmp_path / "my modèles"))
    return copy


@pytest.fixture
def cli(folder, capsys):
    def run(line, status=0):
        found = main(["compare", "--runtime", "host", *line.split()])
        printed = capsys.readouterr()
        assert found == status, printed
        return json.loads(printed.out) if "--json" in line and printed.out else printed.out + printed.err

    return run
