import shutil

import pytest

from pyjvm_torch import jvm
from pyjvm_torch.cli import main
from tests.llm import models


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def scripted(tmp_path):
    """The scripted model and its tokenizer, alone in a folder."""
    (folder := tmp_path / "models").mkdir()
    shutil.copy(models.tokenizer_file(), folder)
    return shutil.copy(models.scripted(), folder / "model.pte")


@pytest.fixture
def app_target():
    before = jvm.set_property("pyjvm.target", "executorch:1.3.1")
    yield
    jvm.set_property("pyjvm.target", before)
