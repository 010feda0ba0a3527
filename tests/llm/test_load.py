"""``LlmModule`` over many replies, and when its worker dies."""

import sys

import psutil
import pytest

from bench import soak
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET
from pyjvm_torch.toolchain import runtimes
from tests.llm import models
from tests.llm.java_api import Reply, generate, opened, throws

pytestmark = [pytest.mark.fault, pytest.mark.usefixtures("app_target")]


def test_a_worker_that_dies_in_a_reply_throws_and_a_new_module_works():
    python = str(runtimes.python_for(DEFAULT_EXECUTORCH_TARGET))

    def kill(_):
        for child in psutil.Process().children():
            if python in child.cmdline():
                child.kill()

    with opened(models.seeded()) as module, throws("RuntimeException", "The worker process died"):
        generate(module, "Hello there", 20, Reply(kill))
    with opened(models.seeded()) as module:
        assert generate(module, "Hello there", 20).pieces == models.greedy("Hello there", 17)


@pytest.mark.acceptance
@pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")
def test_nothing_grows_over_many_replies_and_loads():
    expected = models.greedy("Hello there", 17)

    def reply(module):
        module.resetContext()
        assert generate(module, "Hello there", 20).pieces == expected

    def load_and_close(_):
        with opened(models.seeded()) as module:
            reply(module)

    with opened(models.seeded()) as module:
        assert soak.holds(soak.Load("a reply of 17 tokens", lambda _: reply(module), 2000))
    assert soak.holds(soak.Load("load, reply and close", load_and_close, 500))
