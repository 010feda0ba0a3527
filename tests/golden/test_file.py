import struct
import zlib
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyjvm_torch import Error, IValue, JavaError
from pyjvm_torch.calls.tolerance import EXACT
from pyjvm_torch.golden import Call, Golden, Tolerance, compare
from pyjvm_torch.mirror.convert import to_tree
from pyjvm_torch.values import codec
from pyjvm_torch.values.tree import DictStringKey, LongList
from tests.golden.java_reader import one_call, read_in_java, verdict_of

FROZEN = Path(__file__).with_name("version1.golden")
IMAGE = torch.arange(12.0).reshape(1, 3, 2, 2).contiguous(memory_format=torch.channels_last)
EVERY_SETTING = Tolerance(rtol=0.5, atol=0.25, step=0.125, steps=2, share=0.75, top_k=3, cosine=0.5)
SAMPLE = Golden(
    "ab" * 32,
    "snapshot",
    [
        Call(
            "forward",
            to_tree((IMAGE, 7, "né", None, LongList(), [True, False])),
            to_tree(
                {"scores": [0.5, 1.5], "noise": (torch.tensor([3], dtype=torch.uint8),), "names": {1: ["a"]}}
            ),
            {("scores",): EVERY_SETTING, ("noise", 0): Tolerance(within=(0, 9))},
        ),
        Call("reset", (), None),
    ],
    "lite:1.13.1",
    "2.12.1",
)
HEAD_SIZE = 20
HEADER = DictStringKey(model_sha256="", source="eager", target="", torch="")
DESCRIPTION = DictStringKey(method="forward", tolerances=())


def sealed(body):
    """A file with a right checksum, whatever its body."""
    return FROZEN.read_bytes()[: HEAD_SIZE - 4] + struct.pack("<I", zlib.crc32(body)) + body


def framed(*trees):
    return sealed(b"".join(struct.pack("<I", len(frame)) + frame for frame in map(codec.dumps, trees)))


def with_rule(rule):
    return framed(HEADER, DictStringKey(method="forward", tolerances=(rule,)), (), None)


def test_version_1_opens_in_python():
    golden = Golden.read(FROZEN)
    assert (golden.model_sha256, golden.source, golden.target) == ("ab" * 32, "snapshot", "lite:1.13.1")
    for call, wanted in zip(golden.calls, SAMPLE.calls, strict=True):
        rules = {(): Tolerance(), **wanted.tolerances}
        assert call.method == wanted.method
        assert call.tolerances == {route: replace(each, per_channel=False) for route, each in rules.items()}
        assert compare((call.inputs, call.expected), (wanted.inputs, wanted.expected), EXACT)
    assert golden.calls[0].inputs[0].stride() == IMAGE.stride()


def test_version_1_opens_in_java():
    golden = read_in_java(FROZEN.read_bytes())
    assert golden.isSnapshot()
    for call, wanted in zip(golden.calls(), SAMPLE.calls, strict=True):
        assert call.method() == wanted.method
        assert compare(tuple(IValue.from_java(each).tree() for each in call.inputs()), wanted.inputs, EXACT)
        assert compare(IValue.from_java(call.expected()).tree(), wanted.expected, EXACT)


def test_equal_goldens_have_equal_bytes():
    assert SAMPLE.dumps() == FROZEN.with_name("version2.golden").read_bytes()


def test_version_3_has_rms_bounds_in_both_languages():
    content = FROZEN.with_name("version3.golden").read_bytes()
    [call] = Golden.loads(content).calls
    assert call.tolerances == {(): Tolerance(rms=1, channel_rms=((), (2, 0.125)))}
    assert content[12] == 3 and Golden.loads(content).dumps() == content
    assert verdict_of(content, torch.tensor([[601.0, 0.5]])) == ""
    assert "channel 1 of axis 1" in verdict_of(content, torch.tensor([[600.0, 0.0]]))


def test_a_version_1_golden_keeps_the_scale_that_it_was_checked_with():
    expected = torch.tensor([[600.0, 0.02]]) + torch.arange(8.0)[:, None] * torch.tensor([1, 0])
    actual = expected + torch.tensor([0, 0.001])
    content = one_call(expected).dumps()
    old = content[:12] + b"\1" + content[13:]
    for each, passes in [(content, False), (old, True), (Golden.loads(old).dumps(), True)]:
        assert compare(actual, expected, Golden.loads(each).calls[0].tolerances).ok == passes
        assert (verdict_of(each, actual) == "") == passes


def test_java_hands_out_fresh_inputs():
    call = read_in_java(FROZEN.read_bytes()).calls()[0]
    IValue.from_java(call.inputs()[0]).unwrap().zero_()
    assert torch.equal(IValue.from_java(call.inputs()[0]).unwrap(), IMAGE)


WHOLE = SAMPLE.dumps()
BAD_FILES = {
    "empty": (b"", "not a pyjvm-torch golden"),
    "LFS pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
    "line ends changed": (WHOLE.replace(b"\r\n", b"\n"), "changed as text"),
    "later version": (WHOLE[:12] + b"\4" + WHOLE[13:], "version 4, and we read 1 to 3. Upgrade"),
    "cut": (WHOLE[:-3], "checksum is wrong"),
    "one bit": (WHOLE[:200] + bytes([WHOLE[200] ^ 1]) + WHOLE[201:], "checksum is wrong"),
}
BAD_BODIES = {
    "nothing": lambda: sealed(b""),
    "huge frame": lambda: sealed(b"\xff" * 9),
    "no call": lambda: framed(HEADER),
    "half a call": lambda: framed(HEADER, DESCRIPTION, ()),
    "no header": lambda: framed(1, DESCRIPTION, (), None),
    "inputs": lambda: framed(HEADER, DESCRIPTION, 1, None),
    "method": lambda: framed(HEADER, DictStringKey(tolerances=()), (), None),
    "rule": lambda: with_rule(((),)),
    "path": lambda: with_rule(((0.5,), DictStringKey())),
    "unknown setting": lambda: with_rule(((), DictStringKey(ulps=3))),
    "impossible bound": lambda: with_rule(((), DictStringKey(channel_rms=((-1.0,),)))),
    "impossible setting": lambda: with_rule(((), DictStringKey(atol=float("nan")))),
}


def assert_both_refuse(content, message):
    with pytest.raises(Error, match=message):
        Golden.loads(content)
    with pytest.raises(JavaError, match=message) as caught:
        read_in_java(content)
    assert caught.value.java_class == "java.io.IOException"


@pytest.mark.parametrize(("content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_bad_files(content, message):
    assert_both_refuse(content, message)


@pytest.mark.parametrize("make", BAD_BODIES.values(), ids=BAD_BODIES)
def test_bad_bodies(make):
    assert_both_refuse(make(), "damaged golden")


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(HEAD_SIZE, len(WHOLE) - 1), st.integers(0, 255)), min_size=1, max_size=3)
)
def test_damage_under_a_right_checksum_is_read_or_refused(changes):
    content = bytearray(WHOLE)
    for position, value in changes:
        content[position] = value
    content = sealed(bytes(content[HEAD_SIZE:]))
    try:
        Golden.loads(content)
    except Error as error:
        assert "damaged golden" in str(error)
    else:
        assert len(read_in_java(content).calls()) == 2
    try:
        read_in_java(content)
    except JavaError as error:
        assert error.java_class == "java.io.IOException"


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.golden"
    one_call(1).write(path)
    monkeypatch.setattr(Path, "replace", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        one_call(2).write(path)
    assert list(tmp_path.iterdir()) == [path]
    assert Golden.read(path).calls[0].expected == 1


@pytest.mark.parametrize("content", [b"", b"expected output of another tool\n"])
def test_writing_keeps_what_is_not_a_golden(content, tmp_path):
    path = tmp_path / "model.golden"
    path.write_bytes(content)
    with pytest.raises(Error, match="not a pyjvm-torch golden"):
        one_call(1).write(path)
    assert path.read_bytes() == content
