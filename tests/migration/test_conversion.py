"""The exported program, run by PyTorch, against the Python model that the file was made from."""

import io
import math
from typing import NamedTuple

import pytest
import torch
from torch import Tensor, nn
from torch.jit import mobile
from torch.nn import functional as F
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import UsageError, torch_internals
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.ptl import read_model
from tests.migration import models
from tests.migration.support import assert_same, converted, loaded, operators, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("traced", [False, True])
def test_layers_with_sizes_that_vary(traced, optimize):
    model, x = models.Layers(), torch.randn(1, 3, 8, 8)
    content = saved(model, x if traced else None, optimize=optimize)
    conversion = converted(content, (x,), dynamic={"x": {0: (1, 4), 2: (4, 32), -1: (4, 32)}})
    assert_same(conversion, model, (x,), (torch.randn(3, 3, 4, 31),))
    assert str(conversion.flat) == "forward(x: float32[?,3,?,?]) -> (result: float32[?,5])"
    with pytest.raises((IndexError, RuntimeError)):
        conversion.program.module(check_guards=False)(torch.randn(1, 3, 3, 8))


@pytest.mark.parametrize(
    ("length", "settings"),
    [
        (2, {"num_layers": 2, "bidirectional": True}),
        (20, {"bidirectional": True, "proj_size": 2, "bias": False}),
    ],
)
def test_recurrent_layers(length, settings):
    model, x = models.Recurrent(**settings), torch.randn(2, length, 4)
    assert_same(converted(saved(model), (x,)), model, (x,))


def test_a_recurrent_layer_takes_any_length():
    model, x = models.Recurrent(), torch.randn(2, 5, 4)
    conversion = converted(saved(model, x, optimize=True), (x,), dynamic={"x": {1: (1, 300)}})
    assert_same(conversion, model, (x,), (torch.randn(2, 1, 4),), (torch.randn(2, 40, 4),))


@pytest.mark.parametrize("traced", [False, True])
def test_a_transformer_layer(traced):
    model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=traced).eval()
    x = torch.randn(1, 5, 8)
    with torch.no_grad():
        content = saved(model, x if traced else None)
    conversion = converted(content, (x,), dynamic={"src": {1: (1, 16)}})
    assert_same(conversion, model, (x,), (torch.randn(1, 16, 8),))


def test_containers_are_flattened_and_scalars_still_vary():
    def call(offset, gains, flip):
        return (torch.randn(2), offset), {"a": torch.randn(3)}, gains, flip

    model = models.Containers()
    conversion = converted(saved(model), call(1, [1.0, 2.0], True))
    assert_same(conversion, model, call(1, [1.0, 2.0], True), call(-7, [0.5, 3.25], False))
    assert [(slot.path, slot.kind) for slot in conversion.flat.inputs] == [
        ("pair[0]", "Tensor"),
        ("pair[1]", "int"),
        ("named['a']", "Tensor"),
        ("gains", "List[float]"),
        ("flip", "bool"),
    ]
    assert [slot.kind for slot in conversion.flat.outputs] == [*["Tensor"] * 3, "int", "float", "bool", "str"]


def test_state_lasts_from_call_to_call():
    calls = [(torch.randn(3),) for _ in range(4)]
    conversion = converted(saved(models.Counter()), calls[0])
    assert_same(conversion, models.Counter(), *calls)
    assert conversion.attributes.state.keys() == {"total", "calls", "pair", "last"}


@pytest.mark.parametrize("optimize", [False, True])
def test_a_branch_on_a_value_becomes_a_cond(optimize):
    model, x = models.Gate(), torch.rand(2, 3)
    conversion = converted(saved(model, optimize=optimize), (x,))
    assert "cond" in operators(conversion)
    assert_same(conversion, model, (x,), (-x,), (x * 0,), (x * 1000,))


def test_what_the_old_model_raises_for_fails_in_the_new():
    model, x = models.Checked(), torch.rand(3)
    conversion = converted(saved(model), (x,))
    assert_same(conversion, model, (x,))
    with pytest.raises((IndexError, RuntimeError)):
        conversion.program.module()(x - 200)


def test_a_constant_that_is_written_later_is_not_stored():
    model, calls = models.Filled(), [(torch.randn(3),), (torch.randn(3),)]
    assert_same(converted(saved(model), calls[0]), model, *calls)


class Scribbler(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x[0] = 0.0
        return x + 1


def test_an_input_that_was_written_comes_back_as_a_last_output():
    x = torch.ones(3)
    conversion = converted(saved(Scribbler()), (x,))
    assert [each.tolist() for each in conversion.program.module()(x)] == [[1, 2, 2], [0, 1, 1]]
    assert x.tolist() == [1, 1, 1]
    assert str(conversion.flat).endswith("-> (result: float32[3], x after the call: float32[3])")


class Numbers(nn.Module):
    def forward(self, x: Tensor, limit: float, index: int):
        best = int(x.argmax())
        counts = (x > limit).int() * limit
        return x[best], x[index], counts, x.clamp(-1.0, limit), torch.full([2], limit), limit - x, best // 2


def test_numbers_that_come_from_the_inputs():
    model, calls = Numbers(), [(torch.randn(4), 0.5, 1), (torch.randn(4), -0.25, -1)]
    assert_same(converted(saved(model), calls[0]), model, *calls)


class Windows(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * 2 if x.size(0) % 3 == 0 else x[: x.size(0)] + 1


def test_a_branch_on_a_size_holds_for_every_size():
    conversion = converted(saved(Windows()), (torch.ones(4),), dynamic={"x": {0: (1, 9)}})
    assert_same(conversion, Windows(), *((torch.ones(size),) for size in range(1, 10)))


def test_static_quantisation_stays():
    with quantized_engine():
        model = models.int8_model()
    x = torch.randn(1, 3, 8, 8)
    conversion = converted(saved(model, optimize=True), (x,))
    assert_same(conversion, model, (x,), rtol=0, atol=1.01 * model.head.scale)
    weights = [tensor for tensor in conversion.program.constants.values() if tensor.dim() > 1]
    assert [weight.dtype for weight in weights] == [torch.int8] * 3


@pytest.mark.parametrize("length", [2, 12])
def test_dynamic_quantisation_stays(length):
    with quantized_engine():
        model = torch.ao.quantization.quantize_dynamic(models.Recurrent())
    x = torch.randn(1, length, 4)
    conversion = converted(saved(model), (x,))
    assert_same(conversion, model, (x,), rtol=0, atol=0.01)
    assert sum(tensor.dtype is torch.int8 for tensor in conversion.program.constants.values()) == 4


class Inner(nn.Module):
    def forward(self, x: Tensor, steps: int) -> Tensor:
        for _ in range(steps):
            x = x * 2
        return x


class Repeats(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x: Tensor, steps: int) -> Tensor:
        return self.inner(x, steps)


class Labels(nn.Module):
    def forward(self, x: Tensor) -> str:
        return ["cat", "dog"][int(x.argmax())]


class Mode(nn.Module):
    def forward(self, x: Tensor, mode: str) -> Tensor:
        return x + 1 if mode == "up" else x - 1


class Noise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, 0.5, True)


class History(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = torch.zeros(1)

    def forward(self, x: Tensor) -> Tensor:
        self.seen = torch.cat([self.seen, x])
        return self.seen


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (
            Repeats(),
            (3,),
            r"prim::Loop in the layer inner \(test_conversion.py:\d+\) repeats.*steps.*freeze=",
        ),
        (Labels(), (), "returns a string that depends on the inputs"),
        (Mode(), ("up",), "takes the string mode.*freeze=..mode"),
        (Noise(), (), r"aten::dropout in step \d+ of the method .* draws random numbers"),
        (History(), (), r"changes the attribute seen from float32\[1\] to float32\[3\]"),
    ],
)
def test_refusals_name_the_cause(model, arguments, message):
    with pytest.raises(Unconvertible, match=message):
        converted(saved(model), (torch.ones(2), *arguments))


@pytest.mark.parametrize(("model", "name", "value"), [(Repeats(), "steps", 3), (Mode(), "mode", "up")])
def test_a_frozen_argument_is_no_input(model, name, value):
    call = (torch.ones(2), value)
    conversion = converted(saved(model), call, freeze=[name])
    assert [slot.path for slot in conversion.flat.inputs] == ["x"]
    assert_same(conversion, model, call)


def test_a_size_that_cannot_vary_is_refused_with_its_layer():
    model = nn.Sequential(nn.ReLU(), nn.Linear(4, 2))
    with pytest.raises(
        Unconvertible, match="aten::linear in the layer 1 .* only if dimension 1 of input is 4"
    ):
        converted(saved(model), (torch.ones(1, 4),), dynamic={"input": {1: (2, 8)}})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ((torch.ones(3), 1), "dynamic=..x.: .0: .MIN, MAX"),
        ((torch.ones(2).long(), 1), "one dtype and rank"),
        ((torch.ones(2), 2), "it has 2 where the first has 1"),
    ],
)
def test_calls_that_one_method_cannot_serve_are_refused(second, message):
    with pytest.raises(UsageError, match=message):
        converted(saved(Repeats()), (torch.ones(2), 1), second, freeze=["steps"])


class Box:
    def __init__(self, value: Tensor):
        self.value = value

    def doubled(self) -> Tensor:
        return self.value * 2


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


class Language(nn.Module):
    """Much of TorchScript's syntax."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.ReLU()])
        self.weights = {"a": 0.5, "b": 2.0}

    def forward(self, x: Tensor, other: Tensor | None = None, scale: float = 2.0):
        parts: list[Tensor] = []
        for layer in self.layers:
            x = layer(x)
            parts.append(x)
        index = 0
        while True:
            index += 1
            if index == 2:
                continue
            if index > 3:
                break
            x = x + index
        for name, weight in self.weights.items():
            x = x * weight + len(name)
        if isinstance(other, Tensor):
            x = x + other
        assert x.dim() == 2 and list(x.shape) == [2, 3], f"bad shape {x.shape}"
        values: list[float] = x[0].tolist()
        return Pair(torch.stack(parts).to(x.dtype), Box(x).doubled() * scale), values, x.size(0)


class Spectrogram(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        window = torch.hann_window(16)
        return (
            torch.stft(x.flatten(), 16, 4, window=window, pad_mode="constant", return_complex=True).abs() ** 2
        )


class Masks(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        y[y < 0] = 0.0
        return y, x[x > 0], F.normalize(x, dim=1), x.t().sort(0, descending=True)[0]


class Resizes(nn.Module):
    def forward(self, x: Tensor):
        small = F.adaptive_max_pool2d(x, (2, 3))
        return F.interpolate(small, size=x.shape[2:], mode="bilinear"), F.interpolate(x, scale_factor=1.5)


@pytest.mark.parametrize(
    ("model", "shape"),
    [(Language(), (2, 3)), (Spectrogram(), (64,)), (Masks(), (2, 3)), (Resizes(), (1, 1, 5, 7))],
)
def test_scripted_code(model, shape):
    calls = [(torch.randn(shape),) for _ in range(2)]
    assert_same(converted(torch_internals.script(model).save_to_buffer(), calls[0]), model, *calls)


class TracedSizes(nn.Module):
    def forward(self, x):
        half = x.size(0) // 2
        rest = x.size(0) - half
        rest += 1
        return x[:half].sum(0) / x.size(0) ** 0.5, x.new_ones(rest) * torch.arange(rest)


def test_arithmetic_on_traced_sizes_holds_for_other_sizes():
    model, x = TracedSizes(), torch.randn(6, 2)
    conversion = converted(saved(model, x), (x,), dynamic={"x": {0: (4, 20)}})
    assert_same(conversion, model, (x,), (torch.randn(13, 2),))


class PadsOddSizes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(0) % 2 == 1:
            x = F.pad(x, (0, 1))
        return x.cumsum(0)


class Patches(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 4, stride=4)

    def forward(self, x: Tensor) -> Tensor:
        if x.size(2) % 4 != 0:
            x = F.pad(x, (0, 4 - x.size(2) % 4))
        return self.conv(x).mean(2)


def test_the_sides_of_a_branch_may_differ_in_an_inner_size():
    model, calls = Patches(), [(torch.randn(1, 2, size),) for size in (10, 5, 8, 31)]
    assert_same(converted(saved(model), calls[0], dynamic={"x": {2: (5, 31)}}), model, *calls)


def test_the_sides_of_a_branch_may_give_other_sizes():
    conversion = converted(saved(PadsOddSizes()), (torch.ones(4),), dynamic={"x": {0: (1, 9)}})
    assert_same(conversion, PadsOddSizes(), (torch.ones(4),), (torch.ones(7),))


@pytest.mark.parametrize("kind", ["flatbuffer", "full", "frozen", 4, 5, 6, 7])
def test_files_of_every_kind(kind):
    model, x = models.Layers().eval(), torch.randn(1, 3, 4, 4)
    scripted = torch_internals.script(model)
    if kind == "flatbuffer":
        content = optimize_for_mobile(scripted)._save_to_buffer_for_lite_interpreter(_use_flatbuffer=True)
    elif isinstance(kind, int):
        content = mobile._backport_for_mobile_to_buffer(io.BytesIO(saved(model, optimize=True)), kind)
    else:
        content = (torch_internals.freeze(scripted) if kind == "frozen" else scripted).save_to_buffer()
    assert_same(converted(content, (x,)), model, (x,))


class Clamped(nn.Module):
    def __init__(self, low, high):
        super().__init__()
        self.layer, self.low, self.high = nn.Linear(4, 64, bias=False), low, high

    def forward(self, x):
        return nn.functional.hardtanh(self.layer(x), self.low, self.high)


@pytest.mark.parametrize("bounds", [(-0.5, 0.25), (0.0, math.inf), (0.1, math.inf), (-math.inf, 0.1)])
def test_a_packed_layer_keeps_its_bounds_and_needs_no_xnnpack(bounds):
    model, x = Clamped(*bounds), torch.randn(2, 4)
    content = saved(model, (x,), optimize=True)
    assert read_model(content).needs_xnnpack
    assert not read_model(loaded(content).save_to_buffer()).needs_xnnpack
    assert_same(converted(content, (x,)), model, (x,))


def test_a_layer_that_is_packed_in_each_call():
    def layer(x, weight):
        packed = torch.ops.prepacked.linear_clamp_prepack(weight, None, 0, None)
        return torch.ops.prepacked.linear_clamp_run(x, packed)

    class Packing(nn.Module):
        def forward(self, x, weight):
            return layer(x, weight)

    call = (torch.randn(2, 4), torch.randn(3, 4))
    assert_same(converted(saved(Packing()), call), lambda x, weight: (x @ weight.T).relu(), call)


def quantized_layers(*layers):
    stubs = nn.Sequential(torch.ao.quantization.QuantStub(), *layers, torch.ao.quantization.DeQuantStub())
    with quantized_engine():
        return models.statically_quantized(stubs, torch.randn(8, 2, 6))


def test_quantised_layers_in_one_dimension():
    model = quantized_layers(nn.Conv1d(2, 3, 3), nn.ReLU(inplace=True), nn.MaxPool1d(2), nn.Sigmoid())
    x = torch.randn(1, 2, 6)
    assert_same(converted(saved(model), (x,)), model, (x,), rtol=0, atol=1.01 / 256)
