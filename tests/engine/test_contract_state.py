"""What a model runs under, and what the caller is left with, on each engine."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pyjvm_torch import JavaError, Module, torch_internals
from tests.models import Echo, PackedInTheCall, Stateful, Tensors
from tests.support import EXTRA_FILES, NPE, eager, needs_modern_raise


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextlib.contextmanager
def quantised_engine(name):
    if name not in torch.backends.quantized.supported_engines:
        pytest.skip(f"this torch has no {name} engine")
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, name
    try:
        yield
    finally:
        torch.backends.quantized.engine = before


def global_state():
    return (
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.backends.quantized.engine,
        str(torch._C._dispatch_tls_local_exclude_set()),
    )


CALLER_STATES = {
    "plain": contextlib.nullcontext,
    "autocast": lambda: torch.autocast("cpu"),
    "float64": lambda: default_dtype(torch.float64),
    "no_grad": torch.no_grad,
    "inference": torch.inference_mode,
    "fbgemm": lambda: quantised_engine("fbgemm"),
}


@pytest.mark.parametrize("full", [False, True], ids=["lite", "full"])
@pytest.mark.parametrize("state", CALLER_STATES)
def test_the_callers_state_is_ignored_and_kept(load, engine, state, full):
    if full:
        needs_modern_raise(engine)
    x = torch.linspace(-1, 1, 4)
    expected = eager(Stateful).linear(x).detach()
    load(Stateful, full=full)
    with CALLER_STATES[state]():
        before = global_state()
        stateful = load(Stateful, full=full)
        y, ones, recorded_for_autograd = stateful(x)
        with pytest.raises(JavaError):
            stateful(torch.ones(5))
        assert global_state() == before
    torch.testing.assert_close(y, expected)
    assert (ones.dtype, recorded_for_autograd) == (torch.float32, False)


@pytest.mark.parametrize("state", ["plain", "no_grad"])
def test_grad_mode_is_on_for_lite_and_off_for_full(load, state):
    with CALLER_STATES[state]():
        assert [load(Stateful, full=full).run_method("grad_mode").to_bool() for full in (False, True)] == [
            True,
            False,
        ]


def test_only_the_full_loader_calls_eval(load, engine):
    needs_modern_raise(engine)
    x = torch.ones(1000)
    assert load(Stateful).run_method("drop", x).unwrap().count_nonzero() < 1000
    assert load(Stateful, full=True).run_method("drop", x).unwrap().count_nonzero() == 1000


def test_quantised_models_run_on_qnnpack(engine, tmp_path):
    if engine.target.older_than("1.11.0"):
        pytest.skip("this file is not backported")
    torch.manual_seed(0)
    x, weight = torch.randn(8, 64) * 5, torch.randn(64, 64)

    def quantised_linear(engine_name):
        with quantised_engine(engine_name):
            linear = torch.nn.Linear(64, 64, bias=False)
            linear.weight.data = weight
            model = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(linear))
            return torch_internals.trace(model, x), model(x)

    (_, on_qnnpack), (traced, on_fbgemm) = quantised_linear("qnnpack"), quantised_linear("fbgemm")
    assert not torch.allclose(on_qnnpack, on_fbgemm, atol=1e-2)
    with quantised_engine("fbgemm"):
        traced._save_for_lite_interpreter(str(tmp_path / "q.ptl"))
        with Module.load(tmp_path / "q.ptl", target=engine.target, runtime=engine.runtime) as module:
            torch.testing.assert_close(module(x), on_qnnpack, atol=1e-3, rtol=0)


def test_weights_that_a_call_packs_are_packed_for_qnnpack(load):
    torch.manual_seed(0)
    x, weight, module = torch.randn(8, 64) * 5, torch.randn(64, 64), load(PackedInTheCall)
    with quantised_engine("qnnpack"):
        on_qnnpack = PackedInTheCall()(x, weight)
    with quantised_engine("fbgemm"):
        assert not torch.allclose(PackedInTheCall()(x, weight), on_qnnpack, atol=1e-2)
        for _ in range(3):
            torch.testing.assert_close(module(x, weight), on_qnnpack, atol=1e-3, rtol=0)


@pytest.mark.parametrize("full", [False, True], ids=["lite", "full"])
def test_extra_files_overwrite_the_callers_map(load, full):
    extra_files = {"labels.txt": "old", "blob.bin": None, "absent": "old"}
    load(Echo, full=full, extra_files=extra_files)
    assert extra_files == {"labels.txt": EXTRA_FILES["labels.txt"], "blob.bin": "ab", "absent": ""}


@pytest.mark.parametrize("module_count", [1, 8])
def test_eight_threads_all_get_their_own_results(load, module_count):
    modules = [load(Tensors) for _ in range(module_count)]

    def work(thread):
        inputs = [torch.full([thread * 50 + 1], float(call)) for call in range(50)]
        return all(torch.equal(modules[thread % module_count](x), x + 1) for x in inputs)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


def test_destroy_during_another_threads_calls(load):
    tensors, calling = load(Tensors), threading.Event()

    def call_until_destroyed():
        while True:
            assert tensors.run_method("fresh", 100_000).unwrap().sum() == 100_000
            calling.set()

    with ThreadPoolExecutor(1) as pool:
        caller = pool.submit(call_until_destroyed)
        calling.wait(60)
        tensors.destroy()
        assert caller.exception().java_class == NPE
