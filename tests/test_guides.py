"""The start pages and guides of the manual, each run in the folder that it tells the reader to work in."""

import re
import subprocess
import sys

import pytest

from tests.docs import FENCE, ROOT, run_page
from tests.plugin.projects import copy, run_pytest

CI_GUIDE = ROOT / "docs/guides/ci.md"


def blocks(page, language):
    return [body for kind, _, body in FENCE.findall(page.read_text(encoding="utf-8")) if kind == language]


@pytest.mark.acceptance
def test_fixing_a_mismatch(tmp_path):
    run_page("guides/mismatch.md", copy(ROOT / "examples/starter", tmp_path))


def test_the_workflow_runs_the_commands_that_the_ci_guide_tests():
    (workflow,) = blocks(CI_GUIDE, "yaml")
    _install, *commands = re.findall(r"- run: (.*)", workflow)
    assert commands == blocks(CI_GUIDE, "sh")[-1].splitlines()


@pytest.fixture(scope="module")
def exported_camera_app(tmp_path_factory):
    project = copy(ROOT / "examples/camera", tmp_path_factory.mktemp("camera"))
    subprocess.run([sys.executable, "make_model.py"], cwd=project, check=True)
    return project


@pytest.mark.acceptance
@pytest.mark.timeout(3600)
class TestWithPretrainedModels:
    @pytest.fixture
    def camera_app(self, exported_camera_app, tmp_path):
        return copy(exported_camera_app, tmp_path)

    @pytest.mark.parametrize("guide", ["classifier", "detector", "text", "speech"])
    def test_a_guide_for_the_starter_app(self, guide, tmp_path):
        run_page(f"guides/{guide}.md", copy(ROOT / "examples/starter", tmp_path))

    def test_int8(self, tmp_path):
        run_page("guides/int8.md", tmp_path)

    def test_chat(self, tmp_path):
        run_page("guides/chat.md", copy(ROOT / "examples/chat", tmp_path))

    def test_install(self, tmp_path):
        run_page("install.md", tmp_path)

    def test_ci(self, camera_app):
        run_page("guides/ci.md", camera_app)

    def test_your_own_app(self, camera_app):
        (camera_app / "pytest.ini").unlink()
        (camera_app / "app/src/androidTest/assets/classifier.pte.golden").unlink()
        run_page("your-app.md", camera_app)

    def test_the_readmes_camera_example(self, camera_app):
        (example,) = [each for each in blocks(ROOT / "README.md", "python") if "pyjvm_android" in each]
        (camera_app / "tests/test_camera.py").write_text(example, encoding="utf-8")
        result = run_pytest(camera_app)
        assert result.outcomes == {"test_the_camera": "passed"}, result.text
