"""Where Android's layer differs from ExecuTorch's Python binding, and where it fails silently."""

import signal

import numpy as np
import psutil
import pytest
import torch

from pyjvm_torch import JavaError, Module, SetupError, UsageError, torch_internals
from pyjvm_torch.targets import Target
from pyjvm_torch.toolchain import runtimes
from tests.pte import files
from tests.pte.files import X


def fails(code, text, call, *arguments):
    with pytest.raises(JavaError, match=rf"(?s)^\[Execu[Tt]orch Error {code:#x}\].*{text}") as caught:
        call(*arguments)
    return caught.value


def is_before(target, version):
    return Target.parse(target).older_than(version)


def test_a_delegated_model_gives_eagers_result(target):
    with Module.load(files.delegated(), target=target) as module:
        torch.testing.assert_close(module(X), files.linear()(X).cumsum(0))


@pytest.mark.fault
@pytest.mark.parametrize("how", ["SIGSEGV", "SIGKILL"], ids=["crash", "kill"])
def test_a_dead_worker_is_an_exception_and_a_new_load_works(module, target, how):
    python = str(runtimes.python_for(target))
    (worker,) = (each for each in psutil.Process().children() if python in each.cmdline())
    worker.send_signal(getattr(signal, how))
    with pytest.raises(JavaError, match="The worker process died"):
        module(X, X)
    with Module.load(files.plain(), target=target) as again:
        assert torch.equal(again(X, X), X + X)


def test_the_mirror_returns_copies(module):
    first, second = module(X, X), module(X * 4, X)
    module.destroy()
    assert first.tolist() == [2, 4] and second.tolist() == [5, 10]


def test_all_seven_dtypes_cross_both_ways(module, target):
    inputs = [torch.tensor([3, 60]).to(dtype) for dtype in files.DTYPES]
    if is_before(target, "1.1"):
        fails(0x12, "float16.*input-dtype", module.run_method, "dtypes", *inputs)
        return
    for given in (inputs, [each.numpy() for each in inputs]):
        torch.testing.assert_close(
            module.run_method("dtypes", *given).unwrap(), tuple(2 * each for each in inputs)
        )


def test_results_are_flattened_and_containers_are_no_inputs(module):
    torch.testing.assert_close(module.run_method("nested", X).unwrap(), (-X, X + X, X * X))
    with pytest.raises(UsageError, match="no containers"):
        module([X, X])


def test_constant_methods(module):
    assert module.run_method("name").unwrap() == "héllo"
    assert module.run_method("sizes").unwrap() == (3, 4)
    assert module.run_method("weights").unwrap().tolist() == [1, 2]


def test_missing_inputs_are_never_taken_from_the_last_call_or_made_up(module):
    module(X, X)
    error = fails(0x12, "takes 2 inputs, and got 1.*silently", module, X)
    assert error.java_class.endswith("$ExecutorchInvalidArgumentException")
    fails(0x12, "tensors of ones", module)


@pytest.mark.parametrize(
    ("method", "inputs", "code", "text"),
    [
        ("forward", (X, X, X), 0x12, "got 3"),
        ("forward", (X, X.double()), 0x12, r"Input 1 of forward takes float32\[2\], and got float64\[2\]"),
        ("forward", (X, 1.0), 0x12, "and got float"),
        ("forward", (X, torch.ones(3)), 0x10, "fixed this shape"),
        ("forward", (X, torch.ones(1, 2)), 0x10, "rank must be 1"),
        ("forward", (X, torch.ones([1] * 20)), 0x10, "rank must be 1"),
        ("dynamic", (torch.ones(9, 3),), 0x10, "size of 9 in dimension 0"),
        ("dynamic", (torch.ones(2, 6),), 0x10, "only the total size"),
        ("absent", (), 0x12, r"argument: Cannot get method names \[Native Error: 0x12\].*named 'absent'"),
        ("absent", (X,), 0x12, "argument: Execution failed for method: absent.*No method named 'absent'"),
        ("none", (X,), 0x12, "output-type"),
        ("uncallable", (X.byte(),), 0x12, "input-dtype"),
        ("channels_last", (torch.ones(1, 3, 2, 2),), 0x10, "dim-order"),
        ("rank", (torch.ones([1] * 20),), 0x10, "rank-limit"),
        ("lookup", (torch.tensor([9]),), 0x12, r"9 >= weight.size\(0\) 4"),
    ],
)
def test_a_wrong_call_throws_its_code_and_cause_and_does_no_harm(module, method, inputs, code, text):
    fails(code, text, module.run_method, method, *inputs)
    assert module(X, X).tolist() == [2, 4]


@pytest.mark.parametrize(("extra", "code"), [("text", 2), (None, 0)])
def test_a_string_or_none_is_dropped_before_1_3_and_then_refused(module, target, extra, code):
    if is_before(target, "1.3"):
        assert module(X, extra, X).tolist() == [2, 4]
    else:
        fails(0x12, f"argument: Unsupported input EValue type code: {code}", module, X, extra)


def test_frozen_scalars_pass_when_they_are_the_exported_ones(module, target):
    if is_before(target, "1.2"):
        fails(0x12, "sends 4 whatever the app passes", module.run_method, "scalars", X, 7, 0.1, False)
        return
    for others, text in [
        ((8, 0.1, False), "frozen at 7"),
        ((7, 0.10005, False), "frozen at 0.1"),
        ((7, 0.1, True), "frozen at False"),
        ((7.0, 0.1, False), "Pass a long"),
    ]:
        fails(0x12, text, module.run_method, "scalars", X, *others)
    scaled, *scalars = module.run_method("scalars", X, 7, float(np.float32(0.1)), False).unwrap()
    torch.testing.assert_close(scaled, X * 0.1)
    assert scalars == [7, pytest.approx(0.1), False]


@pytest.mark.parametrize("rows", [0, 1, 8])
def test_any_size_up_to_the_bound_runs(module, rows):
    given = torch.rand(3, rows).t()
    torch.testing.assert_close(module.run_method("dynamic", given).unwrap(), (given + given, rows))


def test_an_input_of_rank_0(module):
    """The bindings before 1.3 abort at one."""
    assert module.run_method("times", torch.tensor(3.0), X).unwrap().tolist() == [3, 6]


def test_a_bool_output_fails_the_whole_call_before_1_4(module, target):
    reason = "d != org.pytorch.executorch.DType" if is_before(target, "1.4") else "cannot read its elements"
    with pytest.raises(JavaError, match=reason):
        module.run_method("unreadable", X)


def test_a_method_for_another_backend_says_that_only_a_device_can_run_it(target):
    module = Module.load(files.for_backend("VulkanBackend"), target=target.replace(":", "-vulkan:"))
    with module, pytest.raises(SetupError, match="runs on VulkanBackend, so only a device can run it"):
        module(X)


def test_a_mutated_input_is_an_extra_first_output(module):
    given = X.clone()
    torch.testing.assert_close(module.run_method("mutate", given).unwrap(), (2 * X, -2 * X))
    assert given.tolist() == [1, 2]


def test_a_plain_export_loses_a_buffers_initial_value_and_keeps_its_state(module):
    assert module.run_method("count", X).unwrap().tolist() == [1, 2]
    module(X * 100, X * 100)
    assert module.run_method("count", X).unwrap().tolist() == [2, 4]


@pytest.mark.parametrize(
    ("file", "code", "text"),
    [
        (files.unplanned, 0x10, "crashes the app"),
        (files.external, 0x24, r"\.ptd"),
        (lambda: files.renamed("aten::cumsum", "mine::cumsum"), 0x14, "mine::cumsum.out"),
        # The wheel has this backend, and the default AAR does not.
        (lambda: files.for_backend("QnnBackend"), 0x20, "QnnBackend.*executorch-android-qnn"),
    ],
)
def test_a_method_that_cannot_run_shows_only_at_its_call(target, file, code, text):
    with Module.load(file(), target=target) as module:
        fails(code, text, module, X)


def test_a_file_that_is_no_program_fails_to_load(target, tmp_path):
    script, cut = tmp_path / "m.ptl", tmp_path / "cut.pte"
    torch_internals.script(torch.nn.ReLU())._save_for_lite_interpreter(str(script))
    cut.write_bytes(files.delegated().read_bytes()[:-9])
    fails(0x12, "Native Error: 0x23.*truncated", lambda: Module.load(cut, target=target))
    with pytest.raises(JavaError, match=r"(?s)Error 0x12\].*Native Error: 0x(23|10)\].*TorchScript.*migrate"):
        Module.load(script, target=target)


def test_the_format_decides_the_target_and_pytorch_mobile_refuses_it():
    assert "executorch:1.3.1" in repr(Module.load(files.delegated()))
    with pytest.raises(JavaError, match="ExecuTorch program"):
        Module.load(files.delegated(), target="lite:2.1.0", runtime="host")
