"""An export on libraries that have changed, or that do not belong together, never blames the model."""

import gc
import pkgutil
import subprocess
import sys
import warnings

import pytest
import torch
from torch import nn
from torch.export import Dim

from pyjvm_torch import SetupError, export, migrate, torch_internals
from pyjvm_torch.cli import main
from pyjvm_torch.engine.executorch import binding
from pyjvm_torch.exporter.executorch import installation
from pyjvm_torch.torch_internals import patches, versions

X = torch.ones(2, 4)


def exported(folder, **options):
    return export(nn.Linear(4, 2), (X,), folder / "m.pte", probe=False, **options)


def test_an_export_works_without_any_optional_patch(tmp_path, monkeypatch):
    real = pkgutil.resolve_name
    optional = {patch.target for patch in patches.ALL if patch.need is not patches.Need.REQUIRED}
    monkeypatch.setattr(pkgutil, "resolve_name", lambda name: real(name + "_gone" * (name in optional)))
    assert exported(tmp_path).path.exists()


@pytest.mark.acceptance
@pytest.mark.parametrize("patch", patches.ALL, ids=lambda patch: patch.target)
def test_an_export_without_a_patched_name_works_or_blames_the_versions(patch, tmp_path, monkeypatch):
    exported(tmp_path)
    module, _, path = patch.target.partition(":")
    # An older version may lack it already.
    monkeypatch.delattr(sys.modules[module], path.partition(".")[0], raising=False)
    try:
        exported(tmp_path)
    except SetupError as error:
        assert versions.described() in error.cause
    else:
        assert patch.need is not patches.Need.REQUIRED or patch is patches.FUSED_ATTENTION


@pytest.mark.parametrize("command", ["export", "migrate"])
def test_a_missing_attribute_of_an_object_is_not_blamed_on_the_model(command, tmp_path, monkeypatch):
    torch_internals.trace(nn.Linear(4, 2), X)._save_for_lite_interpreter(str(tmp_path / "old.ptl"))
    monkeypatch.delattr(torch.export.ExportedProgram, "_update")
    with pytest.raises(SetupError, match="_update") as caught:
        exported(tmp_path) if command == "export" else migrate(tmp_path / "old.ptl", (X,), tmp_path / "m.pte")
    assert versions.described() in caught.value.cause


def test_a_damaged_executorch_is_to_be_reinstalled(tmp_path, monkeypatch):
    if versions.TRIED_PAIRS.get(versions.spelt(versions.installed("executorch"))) is None:
        pytest.skip("the advice is for a release that was tested")
    exported(tmp_path)
    monkeypatch.delattr("executorch.exir.program._program._get_updated_graph_signature")
    with pytest.raises(SetupError, match="_get_updated_graph_signature.*--force-reinstall"):
        exported(tmp_path)


def test_a_private_name_that_the_model_itself_misses_is_the_models_fault(tmp_path):
    class Outdated(nn.Module):
        def forward(self, x):
            return torch._no_such_function(x) if x.size(0) == 2 else x

    with pytest.raises(Exception, match="_no_such_function") as caught:
        export(Outdated(), (X,), tmp_path / "m.ptl")
    assert not isinstance(caught.value, SetupError)


def test_a_binding_that_was_built_for_another_torch_is_named():
    def call():
        # The text is that of ExecuTorch 1.5.1 beside torch 2.12.1, which the next test installs.
        raise RuntimeError("tensor does not have a device\nException raised from device_default")

    with pytest.raises(SetupError, match="built for another version of torch") as caught:
        binding.logged(call)
    assert versions.described() in caught.value.cause and "pip install" in caught.value.fix


@pytest.mark.acceptance
def test_doctor_and_export_name_a_real_pair_that_does_not_work(tmp_path, monkeypatch):
    if versions.installed("torch")[:2] != (2, 12):
        pytest.skip("the pair is ExecuTorch 1.5.1 with torch 2.12")
    install = ["-m", "uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([sys.executable, *install, "--target", tmp_path, "executorch==1.5.1"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = (
        "import torch, pyjvm_torch as p; p.export(torch.nn.ReLU(), (torch.ones(1),), 'm.pte', runtime='host')"
    )
    for words, status in [(["-m", "pyjvm_torch", "doctor"], 2), (["-c", code], 1)]:
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status
        assert 'pip install executorch==1.5.1 "torch==2.16.*"' in done.stdout + done.stderr


def test_doctor_shows_executorchs_version_after_a_call(capsys):
    version = pytest.importorskip("executorch.version").__version__.partition("+")[0]
    assert main(["doctor"]) == 0
    assert f"ExecuTorch   {version}, which exports and runs a model" in capsys.readouterr().out


@pytest.mark.parametrize("package", ["torch", "executorch"])
def test_a_newer_version_than_any_tried_gives_one_warning(package, tmp_path, monkeypatch):
    real = versions.installed
    monkeypatch.setattr(versions, "installed", lambda name: (9, 1, 0) if name == package else real(name))
    versions.warn_once_if_untried.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            export(nn.ReLU(), (X,), tmp_path / "m.ptl", probe=False)
    (warning,) = (each for each in caught if each.category is versions.UntriedVersionWarning)
    assert "9.1.0" in str(warning.message) and warning.filename == __file__


def test_a_dynamic_export_gives_no_warning_from_our_own_code(tmp_path):
    versions.warn_once_if_untried.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exported(tmp_path, dynamic_shapes={"input": {0: Dim("batch", min=1, max=8)}})
    assert [
        str(each.message) for each in caught if "pyjvm_torch" in each.filename or each.filename == __file__
    ] == []


def test_both_parsers_read_executorchs_table_of_operators_alike():
    text = (installation.require_exporter() / "exir/dialects/edge/edge.yaml").read_text(encoding="utf-8")
    assert installation._parse_yaml(None, text) == pytest.importorskip("ruamel.yaml").YAML(typ="safe").load(
        text
    )


def test_an_export_leaves_the_collector_as_it_was(tmp_path):
    exported(tmp_path)
    assert gc.isenabled() and any(each is X for each in gc.get_objects())
