import io
import pickle
import subprocess
import sys
from typing import NamedTuple

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.bundled_inputs import augment_model_with_bundled_inputs
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.errors import UsageError
from pyjvm_torch.ptl import ScriptType, oldest_target, parse_type, read_model
from pyjvm_torch.ptl.read import pickles
from pyjvm_torch.targets import Family, Target
from tests.ptl.support import backported, computing, found, full, lite, quietly, records, scripted, zipped

SIGNATURE = (
    "forward(x: Tensor, scale: float = 2., names: Optional[List[str]] = None) "
    "-> Tuple[Tensor, Dict[str, int]]"
)


class Box(NamedTuple):
    label: str
    corners: list[int]


class Boxing(torch.nn.Module):
    def forward(self, box: Box, text: str = 'a, "b" = (c') -> dict[str, Box]:
        return {text: box}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lite:2.1.0", "lite:2.1.0"),
        (" Full:1.13.1\n", "full:1.13.1"),
        ("org.pytorch:pytorch_android_lite:1.12.2", "lite:1.12.2"),
        ("'org.pytorch:pytorch_android:1.9.0@aar'", "full:1.9.0"),
    ],
)
def test_target_spellings(text, expected):
    target = Target.parse(text)
    assert str(target) == expected
    assert Target.parse(target.coordinate) == target


@pytest.mark.parametrize("text", ["", "2.1.0", "lite:2.2.0", "lite", "org.pytorch:torchvision_ops:0.14.0"])
def test_bad_target_names_the_choices(text):
    with pytest.raises(UsageError, match=r"2\.1\.0"):
        Target.parse(text)


types = st.recursive(
    st.sampled_from(["Tensor", "None", "int", "str", "__torch__.a.B"]).map(ScriptType),
    lambda inner: st.one_of(
        st.tuples(inner).map(lambda args: ScriptType("List", args)),
        st.tuples(inner, inner).map(lambda args: ScriptType("Dict", args)),
        st.lists(inner, max_size=3).map(lambda args: ScriptType("Tuple", tuple(args))),
    ),
)


@given(types)
def test_a_type_is_parsed_from_its_own_text(type_):
    assert parse_type(str(type_)) == type_


@pytest.mark.parametrize(
    "text", ["", "List", "List[int", "Dict[int]", "int]", "List[" * 100 + "int" + "]" * 100]
)
def test_bad_type(text):
    with pytest.raises(UsageError, match="not a TorchScript type"):
        parse_type(text)


def test_lite_file(sample, sample_module):
    model = read_model(sample)
    assert (model.format, model.bytecode_version, model.size) == ("lite", 8, len(sample))
    assert str(model.methods["forward"]) == SIGNATURE
    assert list(model.operators) == torch.jit.export_opnames(sample_module)
    assert dict(model.extra_files) == {"labels.txt": b"cat\r\ndog\n"}
    assert not model.needs_xnnpack and not model.nnapi and not model.bundled_inputs


def test_full_file(sample_module):
    model = read_model(full(sample_module))
    assert (model.format, model.bytecode_version) == ("full", None)
    assert str(model.methods["forward"]) == SIGNATURE
    assert {"aten::linear", "aten::tensor"} <= set(model.operators)


def test_flatbuffer(sample_module):
    model = read_model(lite(sample_module, _extra_files={"a": "b"}, _use_flatbuffer=True))
    assert (model.format, model.bytecode_version, dict(model.extra_files)) == ("flatbuffer", 9, {"a": b"b"})
    assert [str(each.type) for each in model.methods["forward"].parameters] == [
        "Tensor",
        "float",
        "Optional[List[str]]",
    ]
    assert list(model.operators) == torch.jit.export_opnames(sample_module)
    assert model.functions[0].instructions == read_model(lite(sample_module)).functions[0].instructions


def test_bytecode_with_no_version_and_no_schema_takes_signatures_from_the_source():
    named = records(lite("def forward(self, n: int) -> int:\n    return n"))
    _, (name, code, _) = pickle.loads(named["bytecode.pkl"])
    model = read_model(zipped(named | {"bytecode.pkl": pickle.dumps(((name, code),), 2)}))
    assert (model.bytecode_version, str(model.methods["forward"])) == (3, "forward(n: int) -> int")


@pytest.mark.parametrize("save", [lite, full])
def test_named_tuples_and_awkward_defaults(save):
    with quietly():
        method = read_model(save(torch_internals.script(Boxing()))).methods["forward"]
    box = method.parameters[0].type
    assert (box.name, box.field_names, box.args) == (
        "NamedTuple",
        Box._fields,
        parse_type("Tuple[str, List[int]]").args,
    )
    assert method.returns.args[1] == parse_type(str(box)) == box
    assert method.parameters[1].default == r'"a, \"b\" = (c"'


@pytest.mark.parametrize("save", [lite, full])
def test_xnnpack_and_bundled_inputs(save):
    with quietly():
        module = optimize_for_mobile(torch_internals.script(torch.nn.Linear(2, 2).eval()))
        augment_model_with_bundled_inputs(module, [(torch.zeros(1, 2),), (torch.ones(1, 2),)])
    model = read_model(content := save(module))
    assert model.needs_xnnpack
    assert model.bundled_inputs == {"forward": 2}
    assert found(content, "lite:2.1.0" if model.family is Family.LITE else "full:2.1.0") == []


def test_oldest_target():
    plain = lite(computing("x + 1"))
    oldest = {
        "lite:1.12.2": plain,
        "lite:1.10.0": backported(plain, 7),
        "lite:1.9.0": backported(plain, 5),
        "lite:2.1.0": lite(computing("torch.ops.aten.scaled_dot_product_attention(x, x, x)")),
        "full:1.9.0": full(computing("x + 1")),
        "None": lite(computing("torch.linalg.inv(x)")),
    }
    assert [str(oldest_target(read_model(content))) for content in oldest.values()] == list(oldest)


def test_other_peoples_models(real_models):
    babycare = read_model(real_models / "babycare.ptl")
    assert (babycare.bytecode_version, babycare.needs_xnnpack) == (7, True)
    assert found(real_models / "babycare.ptl", "lite:1.10.0") == []
    playtorch = read_model(real_models / "playtorch_types.ptl")
    assert (len(playtorch.methods), list(playtorch.extra_files)) == (9, ["model/classes.json"])
    assert found(real_models / "java_demo.pt") == ["error full-torchscript"]
    assert found(real_models / "java_demo.pt", "full:2.1.0") == []


def test_a_pickle_is_never_executed(sample, tmp_path):
    evidence = tmp_path / "ran"
    payload = b"\x80\x02cos\nmkdir\n" + pickle.dumps((str(evidence),), 2)[2:-1] + b"R."
    read_model(zipped(records(sample) | {"data.pkl": payload}))
    assert not evidence.exists()
    pickle.loads(payload)
    assert evidence.exists()


def test_bytecode_written_back_runs_the_same():
    constants = {
        "t": torch.arange(3.0),
        "big": -(2**40),
        "d": {"é": [1.5]},
        "l": [True],
        "dev": torch.device("cpu"),
    }
    source = "def forward(self):\n    return self.t + 1, self.big, self.d, self.l, str(self.dev)"
    with quietly():
        named = records(lite(torch_internals.freeze(scripted(source, **constants).eval())))
        rewritten = pickles.dumps(pickles.loads(named["bytecode.pkl"], "bytecode.pkl").value)
        module = torch.jit.mobile._load_for_lite_interpreter(
            io.BytesIO(zipped(named | {"bytecode.pkl": rewritten}))
        )
    tensor, *rest = module()
    assert (tensor.tolist(), rest) == ([1, 2, 3], [-(2**40), {"é": [1.5]}, [True], "cpu"])


@pytest.mark.parametrize("name", ["inspect", "check"])
def test_commands_need_neither_torch_nor_a_jvm(sample, tmp_path, name):
    (path := tmp_path / "model.ptl").write_bytes(sample)
    script = (
        "import sys; sys.modules.update(torch=None, jpype=None, numpy=None)\n"
        "from pyjvm_torch.cli import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", script, name, path], check=True, capture_output=True)
