"""The engine against what a real build of the lite configuration did. See scripts/mobile_build."""

import copy
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from pyjvm_torch.ptl import check_model
from pyjvm_torch.toolchain import runtimes
from tests.docs import ROOT

SCRIPTS = ROOT / "scripts" / "mobile_build"
RECORDS = Path(__file__).with_name("mobile_build.jsonl.xz")
# One case or more for each guard, which all the releases from 1.12 on can load.
SAMPLE = (
    r"branches/(sizes|quantized-(linear|conv2d)/(twice|shared|wrong)|quantized-dynamic|norm-|linear-(view|to-2/2x4x2x3)"
    r"|conv2d/2x4x4x5/chan|conv2d-depthwise/.*/frozen|(hardswish|max_pool2d|global-average)/)"
)


@pytest.fixture(scope="module")
def outcomes():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SCRIPTS)
        return importlib.import_module("outcomes")


@pytest.fixture(scope="module")
def records(outcomes):
    return {record["name"]: record for record in outcomes.read(RECORDS)}


def replayed(python, target, pattern=""):
    command = [python, SCRIPTS / "replay.py", RECORDS, target, pattern]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict(map(json.loads, lines))


def differences(outcomes, records, ours):
    found = {name: outcomes.difference(records[name], outcome) for name, outcome in ours.items()}
    return {name: (difference, ours[name]) for name, difference in found.items() if difference}


def python_of(target):
    try:
        return runtimes.python_for(target)
    except runtimes.NoBuild as error:
        pytest.skip(str(error))


def test_the_same_release_does_what_the_phones_build_did(outcomes, records):
    ours = replayed(python_of("lite:1.13.1"), "lite:1.13.1")
    assert ours.keys() == records.keys()
    assert differences(outcomes, records, ours) == {}


@pytest.mark.parametrize(
    ("runtime", "target"),
    [
        pytest.param("host", "lite:1.13.1", marks=pytest.mark.needs("xnnpack")),
        ("release", "lite:2.1.0"),
        ("release", "full:2.1.0"),
        pytest.param("host", "full:2.1.0", marks=pytest.mark.acceptance),
        pytest.param("release", "full:1.13.1", marks=pytest.mark.acceptance),
        pytest.param("release", "lite:1.12.2", marks=pytest.mark.acceptance),
    ],
)
def test_other_releases_have_the_same_branches(outcomes, records, runtime, target):
    ours = replayed(sys.executable if runtime == "host" else python_of(target), target, SAMPLE)
    assert len(ours) > 100
    assert differences(outcomes, records, ours) == {}


def test_check_foresees_each_failed_load_and_raises_no_false_error(records):
    for name, record in records.items():
        findings = check_model(bytes.fromhex(record["file"]), "lite:1.13.1")
        stages = {finding.fails_at for finding in findings if finding.severity == "error"}
        assert ("load" in stages) == (record["phone"].get("at") == "load"), name
        assert not stages or "throws" in record["phone"] or record["wrong"], name


def test_the_comparison_sees_each_kind_of_difference(outcomes, records):
    returning = records["branches/conv2d/2x4x4x5/channels-last/traced"]
    throwing = records["branches/max_pool2d/4x4x5/contiguous/traced"]
    misread = records["branches/linear-to-2/2x4x2x3/channels-last/frozen"]

    def changed(**fields):
        outcome = copy.deepcopy(returning["phone"])
        outcome["returns"][0].update(fields)
        return outcomes.difference(returning, outcome)

    assert changed() is None
    assert changed(format=2) == "other memory format"
    assert changed(sum=returning["phone"]["returns"][0]["sum"] + 0.1) == "other numbers"
    assert outcomes.difference(returning, throwing["phone"]) == "false alarm"
    assert outcomes.difference(throwing, returning["phone"]) == "false pass"
    assert outcomes.difference(misread, misread["phone"]) == "false pass"
