"""The example app's screen tests, before and after the changes that ``migrate --app`` lists."""

import shutil

import pytest

from pyjvm_torch.android import porting
from pyjvm_torch.cli import main
from tests.android.porting.support import apply
from tests.docs import ROOT
from tests.plugin.projects import run_pytest


@pytest.mark.acceptance
def test_the_example_app_passes_the_same_tests_before_and_after(tmp_path, monkeypatch):
    project = shutil.copytree(
        ROOT / "examples/language", tmp_path / "language", ignore=shutil.ignore_patterns("build", ".*")
    )
    before = run_pytest(project)
    assert set(before.outcomes.values()) == {"passed"}, before.text

    listed, describe = [], porting.describe
    monkeypatch.setattr(porting, "describe", lambda changes: listed.extend(changes) or describe(changes))
    monkeypatch.chdir(project)
    assets = project / "app/src/main/assets"
    assert (
        main(["migrate", str(assets / "language.ptl"), "--out", str(assets / "language.pte"), "--app", "app"])
        == 0
    )
    apply(listed)
    (assets / "language.ptl").unlink()
    assert not list(assets.glob("*.golden"))

    after = run_pytest(project)
    assert "target executorch:1.3.1" in after.text
    assert after.outcomes == before.outcomes, after.text
