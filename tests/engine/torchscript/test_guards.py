"""What only a phone's build does, as a user meets it. test_mobile_build.py has the many small cases."""

import io

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import MemoryFormat, Module, torch_internals
from pyjvm_torch.engine.failures import Failure
from pyjvm_torch.engine.torchscript.guards import compiling, table
from pyjvm_torch.engine.torchscript.interpreter import Interpreter
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.ptl import admit
from pyjvm_torch.targets import RELEASES, Target
from tests.ptl.support import backported, computing, full, lite, quietly
from tests.support import CPP, throws

both_kinds = pytest.mark.parametrize("save", [lite, full])
PICTURE = torch.randn(2, 4, 6, 5, generator=torch.Generator().manual_seed(0))
CHANNELS_LAST = PICTURE.contiguous(memory_format=torch.channels_last)


def on_host(content, target):
    model = Interpreter(content, "model.ptl", Target.parse(target), None)
    return lambda *inputs: model.call("forward", inputs)


def traced(module, *inputs):
    with quietly():
        return torch_internals.trace(module.eval(), inputs)


def optimized(module, *inputs):
    with quietly():
        return optimize_for_mobile(traced(module, *inputs))


@pytest.mark.needs("xnnpack")
def test_every_guard_compiles_and_fits_its_operator():
    target = Target.parse("lite:1.13.1")
    for operator in table.calls(target):
        call = table.call_for(operator, None, target)
        assert len(list(compiling.graph(call.function).inputs())) == len(call.operands), operator
        assert compiling.bytecode(call.function).tables["instructions"][-1][0] == "RET"


@both_kinds
@pytest.mark.parametrize(
    ("layer", "right", "wrong", "cause"),
    [
        (nn.Linear(4, 2), (1, 4), (1, 3), r"shape \[1, 3\], and the layer takes 4 features"),
        (nn.Conv2d(3, 2, 3), (1, 3, 5, 5), (1, 1, 5, 5), "the layer takes 3 channels"),
        (nn.Conv2d(3, 2, 3, 2), (1, 3, 3, 3), (1, 3, 5, 2), "smaller than the kernel"),
        (nn.Conv2d(3, 2, 3, 1, 1, 2), (1, 3, 3, 3), (1, 3, 2, 5), "smaller than the kernel"),
        (nn.ConvTranspose2d(3, 2, 2), (1, 3, 2, 2), (1, 2, 2, 2), "the layer takes 3 channels"),
    ],
)
def test_a_packed_layer_refuses_the_wrong_size(save, layer, right, wrong, cause):
    x = torch.randn(right)
    model = on_host(save(optimized(layer, x)), f"{save.__name__}:2.1.0")
    with pytest.raises(Failure, match=f"prepacked::.*{cause}.*wrong-size"):
        model(torch.randn(wrong))
    torch.testing.assert_close(model(x), layer(x))


@pytest.mark.parametrize(
    ("second", "guarded"),
    [(nn.Conv2d(3, 3, 3, padding=1), 1), (nn.Conv2d(3, 3, 3), 2), (nn.Conv2d(5, 3, 1), 2)],
)
def test_a_convolution_that_is_sure_to_fit_has_no_guard(second, guarded):
    with quietly():
        layers = torch_internals.script(nn.Sequential(nn.Conv2d(4, 3, 1), nn.Hardswish(), second).eval())
        content = lite(optimize_for_mobile(layers))
    asked = []
    admit(content, "lite:2.1.0", "model.ptl", guard_for=asked.append)
    assert [site.operator for site in asked].count("prepacked::conv2d_clamp_run") == guarded


@both_kinds
def test_a_guard_runs_only_where_a_call_reaches_it(save):
    source = """
        def forward(self, x, times: int):
            for _ in range(times):
                x = torch.max_pool2d(x, [2, 2]) if x.size(-1) > 2 else x + 1
            return x

        def another(self, x):
            return torch.max_pool2d(torch.max_pool2d(x, [2, 2]), [2, 2])
        """
    model = on_host(save(source), f"{save.__name__}:2.1.0")
    assert torch.equal(model(PICTURE, 3), F.max_pool2d(PICTURE, 2) + 1 + 1)
    assert torch.equal(model(PICTURE[0], 0), PICTURE[0])
    with pytest.raises(Failure, match="^Dimension out of range"):
        model(PICTURE[0], 1)


@both_kinds
def test_a_guard_is_put_into_the_functions_that_a_model_calls(save):
    with quietly():
        module = torch_internals.script(nn.Sequential(nn.AdaptiveAvgPool2d(1)))
    with pytest.raises(Failure, match="^required rank 4 tensor"):
        on_host(save(module), f"{save.__name__}:2.1.0")(PICTURE[0])


@both_kinds
def test_the_order_of_a_norm_may_be_an_input(save):
    source = "def forward(self, x, order: int):\n    return torch.linalg.norm(x, order)"
    model = on_host(save(source), f"{save.__name__}:2.1.0")
    assert model(torch.eye(3), 1) == model(torch.eye(3)[0], 2) == 1
    with pytest.raises(Failure, match="LAPACK"):
        model(torch.eye(3), -2)


def test_an_unfrozen_depthwise_convolution_keeps_its_format_only_with_grad_mode_off():
    content = lite(traced(nn.Conv2d(4, 4, 3, groups=4), PICTURE))
    assert on_host(content, "lite:2.1.0")(CHANNELS_LAST).is_contiguous()
    assert on_host(content, "full:2.1.0")(CHANNELS_LAST).is_contiguous(memory_format=torch.channels_last)


def test_only_the_lite_aar_lacks_lazy_conjugates():
    source = computing("torch.real(torch.fft.ifft(x))")
    torch.testing.assert_close(on_host(full(source), "full:2.1.0")(PICTURE), torch.fft.ifft(PICTURE).real)
    with pytest.raises(Failure, match="'Conjugate' backend.*\n.*aten::fft_ifft.*conj_physical"):
        on_host(lite(source), "lite:2.1.0")(PICTURE)


@both_kinds
def test_a_quantized_layer_that_each_call_packs_may_have_any_scale(save):
    source = """
        def forward(self, x, scale: float):
            weight = torch.quantize_per_tensor(torch.eye(2), 1.0, 0, torch.qint8)
            packed = torch.ops.quantized.linear_prepack(weight, None)
            x = torch.quantize_per_tensor(x, scale, 0, torch.quint8)
            return torch.ops.quantized.linear(x, packed, 1.0, 0).dequantize()
        """
    with quantized_engine():
        model = on_host(save(source), f"{save.__name__}:2.1.0")
    for scale in (1.0, 0.5, 0.25) * 5:
        assert model(torch.ones(1, 2), scale).tolist() == [[1, 1]]


def test_a_flatbuffer_is_guarded_too():
    model = on_host(lite(computing("torch.max_pool2d(x, [2, 2])"), _use_flatbuffer=True), "lite:2.1.0")
    assert torch.equal(model(PICTURE), F.max_pool2d(PICTURE, 2))
    with pytest.raises(Failure, match="unbatched-pooling"):
        model(PICTURE[0])


def test_torchs_own_error_still_names_the_layer():
    module = traced(nn.Sequential(nn.ReLU(), nn.Conv2d(4, 3, 3)), PICTURE)
    content = lite(module, _save_mobile_debug_info=True)
    with pytest.raises(RuntimeError) as unguarded:
        torch.jit.mobile._load_for_lite_interpreter(io.BytesIO(content))(PICTURE[:, :3])
    with pytest.raises(Failure) as guarded:
        on_host(content, "lite:2.1.0")(PICTURE[:, :3])
    assert "(Conv2d)" in str(guarded.value)
    assert str(guarded.value) == str(unguarded.value).rstrip()


@both_kinds
@pytest.mark.parametrize(
    "release",
    [pytest.param(each, marks=() if each == "2.1.0" else pytest.mark.acceptance) for each in RELEASES],
)
def test_through_java_on_each_release(save, release, tmp_path):
    target = Target.parse(f"{save.__name__}:{release}")

    def loaded(module):
        content = lite(module)
        if target.older_than("1.12.2"):
            content = backported(content, min(7, RELEASES[release].bytecode_versions[-1]))
        (path := tmp_path / "model.ptl").write_bytes(content)
        return Module.load(path, target=target)

    convolution = nn.Conv2d(4, 3, 3)
    with loaded(traced(convolution, PICTURE)) as module:
        assert module.forward(CHANNELS_LAST).to_tensor().memory_format == MemoryFormat.CONTIGUOUS
        torch.testing.assert_close(module(CHANNELS_LAST), convolution(PICTURE))
    layers = nn.Sequential(convolution, nn.Linear(3, 2))
    with loaded(optimized(layers, PICTURE)) as module:
        torch.testing.assert_close(module(PICTURE), layers(PICTURE))
        with throws(CPP, "") as misread:
            module(CHANNELS_LAST)
        with throws(CPP, "") as too_few:
            module(PICTURE[:, :3])
    assert "[channels-last-linear]" in misread.value.message
    assert "takes 4 channels" in too_few.value.message
