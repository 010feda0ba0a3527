"""An app that films for a long time, with ``model_calls`` keeping its calls."""

import sys

import pytest

from tests.docs import ROOT
from tests.plugin.projects import run_pytest, write

SOAK = """
    from PIL import Image
    from bench import soak
    from test_cases import start

    def test_frames(pyjvm_android, tmp_path):
        screen = start(pyjvm_android, "Filming", "bitmap")

        def frame(number):
            Image.new("L", (3, 2), number % 256).save(tmp_path / "grey.png")
            pyjvm_android.camera.show(tmp_path / "grey.png")
            screen.wait()
            assert round(pyjvm_android.model_calls[-1].result.item() * 255) == number % 256

        # The frames' inputs come to 3.7 GB, and wait for Java's collector.
        assert soak.holds(soak.Load("a camera frame", frame, 1000, soak.UNCOLLECTED))
"""


@pytest.mark.fault
@pytest.mark.acceptance
@pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")
def test_nothing_grows_over_many_frames(project):
    write(project, {"test_soak.py": SOAK})
    result = run_pytest(project, "test_soak.py", "-s", PYTHONPATH=str(ROOT))
    print(result.text)
    assert result.outcomes == {"test_frames": "passed"}
