"""Each private name and each patch, with its target there and with it deleted, as after a rename."""

import ast
import contextlib
import importlib.metadata
import pkgutil
import sys

import pytest
from packaging.specifiers import SpecifierSet

from pyjvm_torch import SetupError, files, torch_internals
from pyjvm_torch.torch_internals import names, patches, versions

EXEMPT = ("torch_internals", "engine", "nnapi", "jvm")
FOR_EXECUTORCH = {
    *names.TORCH_EXPORT.values(),
    *(patch.target for patch in patches.ALL if patch.tried != patches.IS_TRACING.tried),
}


def skip_without_executorch(address):
    """Only the torch that ExecuTorch needs has the names for a .pte."""
    if address.startswith("executorch") or address in FOR_EXECUTORCH:
        pytest.importorskip("executorch")


def delete(monkeypatch, address):
    module, _, path = address.partition(":")
    if not path:
        pkgutil.resolve_name(address)
        monkeypatch.setitem(sys.modules, module, None)
        return
    owner, _, name = path.rpartition(".")
    monkeypatch.delattr(pkgutil.resolve_name(f"{module}:{owner}"), name)


def assert_names_the_versions(error):
    for package in ("torch", "executorch"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            assert importlib.metadata.version(package).partition("+")[0] in error.cause
    assert "pip install" in error.fix


@pytest.mark.parametrize("name", names.NAMES)
def test_a_missing_name_is_a_setup_error(name, monkeypatch):
    skip_without_executorch(names.NAMES[name])
    delete(monkeypatch, names.NAMES[name])
    with pytest.raises(SetupError, match=names.NAMES[name].replace(":", ".").rstrip(".")) as caught:
        getattr(torch_internals, name)
    monkeypatch.undo()
    assert_names_the_versions(caught.value)


@pytest.mark.parametrize("patch", patches.ALL, ids=lambda patch: patch.target)
def test_a_patch_is_undone_and_a_missing_one_is_skipped_or_named(patch, monkeypatch):
    skip_without_executorch(patch.target)
    if versions.spelt(versions.installed(patch.tried[0])) not in SpecifierSet(patch.tried[1]):
        pytest.skip(f"the patch is for {''.join(patch.tried)}")
    original, stand_in = pkgutil.resolve_name(patch.target), lambda: None
    with patch.applied(lambda _: stand_in):
        assert pkgutil.resolve_name(patch.target) is stand_in
    assert pkgutil.resolve_name(patch.target) == original

    module, _, path = patch.target.partition(":")
    delete(monkeypatch, f"{module}:{path.partition('.')[0]}")
    if patch.need is patches.Need.REQUIRED:
        with pytest.raises(SetupError, match=path) as caught:
            patch.applied(lambda _: stand_in)
        assert_names_the_versions(caught.value)
    else:
        with patch.applied(lambda _: pytest.fail("there is nothing to replace")):
            assert patch.original() is None


def private_names_in(source):
    """As ruff's rules, but for every private name, where ruff needs a list of the modules."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            dotted = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            dotted = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            dotted = [ast.unparse(node)] if isinstance(node, ast.Attribute) else []
        for name in dotted:
            library, *parts = name.split(".")
            is_private = any(part.startswith("_") and not part.startswith("__") for part in parts)
            is_path = all(map(str.isidentifier, parts)) and parts[:1] != ["ops"]
            if library in ("torch", "torchao", "executorch") and is_private and is_path:
                yield name


def test_no_private_name_is_used_outside_the_boundary():
    planted = "import torch._a\nfrom torch.b import _c\ntorch.d._e()\ntorch.ops.aten._to_copy"
    assert list(private_names_in(planted)) == ["torch._a", "torch.b._c", "torch.d._e"]
    paths = [
        path for path in files.PACKAGE.rglob("*.py") if path.relative_to(files.PACKAGE).parts[0] not in EXEMPT
    ]
    assert [(path.name, name) for path in paths for name in private_names_in(path.read_bytes())] == []
