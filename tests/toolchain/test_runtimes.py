"""Installing release runtimes, from a channel on disk whose "Python" is a shell script."""

import hashlib
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import zipfile

import pytest
import rattler

from pyjvm_torch.cli import main
from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import runtimes
from tests.support import eventually

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in for Python is a shell script")

# The installer runs it once, to try the runtime out. $TRIAL is what that does.
PYTHON = b'#!/bin/sh\necho >> "$TRIALS"\neval "$TRIAL"\n'
PACKAGES = {
    ("python", "3.10.0", "0"): {"bin/python": PYTHON},
    ("python", "3.11.0", "0"): {"bin/python": PYTHON},
    ("numpy", "1.26.0", "0"): {"share/numpy": b""},
    ("pytorch", "2.1.0", "cpu_0"): {"lib/libtorch.so": bytes(1 << 20)},
}


def publish(folder, name, version, build, files):
    record = {"name": name, "version": version, "build": build, "build_number": 0, "depends": []}
    record["subdir"] = folder.name
    paths = [{"_path": each, "path_type": "hardlink"} for each in files]
    described = {"info/index.json": record, "info/paths.json": {"paths": paths, "paths_version": 1}}
    package = folder / f"{name}-{version}-{build}.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for path, data in (
            files | {key: json.dumps(each).encode() for key, each in described.items()}
        ).items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return package.name, record | {"sha256": hashlib.sha256(package.read_bytes()).hexdigest()}


@pytest.fixture
def trials(tmp_path, monkeypatch):
    """Sets up a channel and an empty cache. Gives how many installs have reached their last step."""
    for platform, packages in {"noarch": {}, str(rattler.Subdir.current()): PACKAGES}.items():
        (folder := tmp_path / "channel" / platform).mkdir(parents=True)
        index = dict(publish(folder, *key, files) for key, files in packages.items())
        (folder / "repodata.json").write_text(json.dumps({"info": {"subdir": platform}, "packages": index}))
    (log := tmp_path / "trials").touch()
    monkeypatch.setenv("TRIALS", str(log))
    monkeypatch.setenv("TRIAL", "true")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PYJVM_TORCH_CACHE", str(tmp_path / "my cäche"))
    monkeypatch.setenv(runtimes.CHANNEL_VARIABLE, (tmp_path / "channel").as_uri())
    return lambda: len(log.read_text())


def installing():
    command = [sys.executable, "-m", "pyjvm_torch", "runtime", "install"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_install_list_and_remove(trials, capfd):
    def printed(*arguments):
        assert main(["runtime", *arguments]) == 0
        return "".join(capfd.readouterr())

    assert "downloading 3 packages" in printed("install", "lite:2.1.0")
    assert "downloading" not in printed("install") and trials() == 1
    listed = printed("list").splitlines()
    assert [line.endswith("not installed") for line in listed] == [False] + [True] * (len(listed) - 1)
    assert listed[0].endswith(str(runtimes.python_for("full:2.1.0")))
    assert "removed" in printed("remove", "2.1.0")
    assert "was not installed" in printed("remove", "2.1.0")
    assert runtimes.installed() == []


@pytest.mark.parametrize("arguments", [["remove"], ["install", "2.2.0"], ["remove", "../.."]])
def test_wrong_usage(trials, arguments):
    assert main(["runtime", *arguments]) == 2


def test_a_second_install_waits_for_the_first(trials, tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAL", f"until test -e '{tmp_path}/go'; do sleep 0.1; done")
    with installing() as first:
        try:
            eventually(trials, 120)
            second = installing()
            assert "waiting for another process" in second.stderr.readline()
        finally:
            (tmp_path / "go").touch()
        with second:
            assert (first.wait(), second.wait(), trials()) == (0, 0, 1)


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_install_leaves_no_runtime_and_the_next_one_works(trials, monkeypatch, how):
    monkeypatch.setenv("TRIAL", "sleep 300")
    with installing() as process:
        try:
            eventually(trials, 120)
        finally:
            os.killpg(process.pid, getattr(signal, how))
        assert "Traceback" not in process.stderr.read()
    assert runtimes.installed() == []
    monkeypatch.setenv("TRIAL", "true")
    assert runtimes.python_for("lite:2.1.0").is_file()
    assert not list(runtimes.build_for("lite:2.1.0").folder.parent.glob("*.partial"))


def test_a_damaged_runtime_is_installed_again(trials):
    library = runtimes.python_for("lite:2.1.0").parents[1] / "lib" / "libtorch.so"
    library.write_bytes(b"")
    runtimes.python_for("lite:2.1.0")
    assert library.stat().st_size == 1 << 20


def test_no_build_for_this_platform(trials):
    with pytest.raises(
        runtimes.NoBuild, match="(?s)no build of the runtime pytorch-1.13.1 for this platform.*runtime host"
    ):
        runtimes.python_for("lite:1.13.1")


def test_a_wheel_stands_in_where_the_channel_has_no_build(trials, tmp_path):
    wheels = {"torch": "1.13.1", "numpy": "1.26", "mpmath": "1.3", "networkx": "3.2", "setuptools": "80"}
    for name, version in (wheels | {"sympy": "1", "typing_extensions": "4"}).items():
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            info = f"{name}-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    prefix = runtimes.python_for("lite:1.13.1").parents[1]
    assert (prefix / "lib/python3.10/site-packages/torch.py").is_file()


def test_a_build_that_cannot_import_torch_is_discarded(trials, monkeypatch):
    monkeypatch.setenv("TRIAL", "echo GLIBC is too old >&2; exit 1")
    with pytest.raises(SetupError, match="(?s)cannot import torch.*GLIBC is too old"):
        runtimes.python_for("lite:2.1.0")
    assert runtimes.installed() == []


def test_a_package_that_fails_its_hash(trials, tmp_path):
    (package,) = tmp_path.glob("channel/*/numpy-*")
    publish(package.parent, "numpy", "1.26.0", "0", {"share/numpy": b"changed"})
    with pytest.raises(SetupError, match="Cannot install the runtime pytorch-2.1.0"):
        runtimes.python_for("lite:2.1.0")


def test_a_channel_that_is_not_there(trials, tmp_path, monkeypatch):
    monkeypatch.setenv(runtimes.CHANNEL_VARIABLE, (tmp_path / "absent").as_uri())
    with pytest.raises(SetupError, match=runtimes.CHANNEL_VARIABLE):
        runtimes.python_for("lite:2.1.0")
