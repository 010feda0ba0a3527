"""Files of the wrong kind, damaged ones and hostile ones: a finding each, and never a crash."""

import io
import pickle
import random
import tracemalloc
import zipfile

import pytest
import torch

from pyjvm_torch import torch_internals
from pyjvm_torch.ptl import check_model, read_model
from tests.ptl.support import backported, computing, found, full, lite, mutate, quietly, records, zipped
from tests.ptl.ways import use_every_way


def checkpoint(**options):
    torch.save(torch.nn.Linear(2, 2).state_dict(), file := io.BytesIO(), **options)
    return file.getvalue()


OTHER_FILES = {
    "empty": (b"", "empty-file"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n", "lfs-pointer"),
    "page": (b"\n\n<!DOCTYPE html><html>Sign in</html>", "web-page"),
    "page with a BOM": (b"\xef\xbb\xbf<HTML>", "web-page"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(20), "tflite"),
    "executorch": (b"\x2c\0\0\0ET12eh00" + bytes(20), "executorch"),
    "onnx": (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "onnx"),
    "safetensors": (b'\x02\0\0\0\0\0\0\0{"a":{}}', "checkpoint"),
    "checkpoint": (checkpoint(), "checkpoint"),
    "old checkpoint": (checkpoint(_use_new_zipfile_serialization=False), "checkpoint"),
    "zip of a model": (zipped({"model.ptl": b"x"}), "not-a-model"),
    "empty zip": (zipped({}), "not-a-model"),
    "text": (b"Not Found", "not-a-model"),
}


@pytest.mark.parametrize(("content", "code"), OTHER_FILES.values(), ids=list(OTHER_FILES))
def test_other_kinds_of_file(content, code):
    assert found(content) == [f"error {code}"]


@pytest.mark.parametrize("target", ["lite:2.1.0", "full:2.1.0"])
@pytest.mark.parametrize("kind", ["page", "checkpoint"])
def test_the_phone_text_is_torchs_own(kind, target):
    content = OTHER_FILES[kind][0] + b" " * 100 * (kind == "page")
    load = torch.jit.mobile._load_for_lite_interpreter if target.startswith("lite") else torch_internals.load
    with pytest.raises(RuntimeError) as real, quietly():
        load(io.BytesIO(content))
    assert str(real.value).startswith(check_model(content, target)[0].phone_text)


def test_full_torchscript_is_for_the_full_runtime_only():
    content = full(computing("x"))
    assert (found(content), found(content, "full:2.1.0")) == (["error full-torchscript"], [])


@pytest.mark.parametrize("kept", [1, 4, 100, -500, -1])
def test_truncated(sample, kept):
    assert found(sample[:kept]) == ["error truncated"]


TEXT_CONVERSIONS = {
    "to CRLF": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "CR before every LF": lambda data: data.replace(b"\n", b"\r\n"),
    "to LF": lambda data: data.replace(b"\r\n", b"\n"),
    "as UTF-8": lambda data: data.decode(errors="replace").encode(),
    "from Latin-1": lambda data: data.decode("latin-1").encode(),
    "to UTF-16": lambda data: data.decode("latin-1").encode("utf-16"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
}


@pytest.mark.parametrize("convert", TEXT_CONVERSIONS.values(), ids=list(TEXT_CONVERSIONS))
def test_text_damage(sample, convert):
    assert found(convert(sample)) == ["error text-damage"]


def test_text_damage_where_weights_hold_valid_utf8(sample):
    large = zipped(records(sample) | {"extra/weights": bytes(70_000) + "\x80\x02".encode()})
    assert found(TEXT_CONVERSIONS["as UTF-8"](large)) == ["error text-damage"]


def test_one_flipped_bit_in_a_weight(sample):
    damaged = bytearray(sample)
    damaged[sample.index(records(sample)["data/0"])] ^= 1
    (finding,) = check_model(bytes(damaged))
    assert finding.code == "bad-crc" and "data/0" in finding.cause


def test_a_model_that_was_zipped_again_with_compression_is_fine(sample):
    assert found(zipped(records(sample), zipfile.ZIP_DEFLATED)) == []


def test_a_missing_weight(sample):
    named = records(sample)
    del named["data/0"]
    assert found(zipped(named)) == ["error malformed"]


def test_an_index_outside_its_table():
    named = records(lite(computing("x + x")))
    version, (name, (_, *tables), schema) = pickle.loads(named["bytecode.pkl"])
    code = (("instructions", (("OP", 5, 0), ("RET", 0, 0))), *tables)
    damaged = zipped(named | {"bytecode.pkl": pickle.dumps((version, (name, code, schema)), 2)})
    assert found(damaged) == ["error malformed"]


def doubling(levels):
    """A pickle of a few hundred bytes that is a tree of 2 ** levels leaves."""
    return b"\x80\x02K\0" + b"q\0h\0\x86" * levels + b"."


HOSTILE_RECORDS = {
    "pickle bomb": ("data.pkl", lambda: b"N" * 20_000_000, "past-limit"),
    "code bomb": ("code/a.py", lambda: b" " * 20_000_000, "past-limit"),
    "nested tuples": ("data.pkl", lambda: b"N" + b"\x85" * 500_000 + b".", "past-limit"),
    "nested lists": ("data.pkl", lambda: b"](" * 300_000, "past-limit"),
    "lists closed last": ("data.pkl", lambda: b"]" * 1000 + b"a" * 999 + b".", "past-limit"),
    "many lists closed last": ("data.pkl", lambda: b"]" * 400_000 + b"a" * 399_999 + b".", "past-limit"),
    "vast memo": ("data.pkl", lambda: b"Nr\xff\xff\xff\x7f.", "malformed"),
    "vast string": ("data.pkl", lambda: b"X\xff\xff\xff\x7f.", "malformed"),
    "doubling": ("bytecode.pkl", lambda: doubling(100), "malformed"),
}


@pytest.mark.parametrize(("record", "make", "code"), HOSTILE_RECORDS.values(), ids=list(HOSTILE_RECORDS))
def test_hostile_records_cost_little(sample, record, make, code):
    content = zipped(records(sample) | {record: make()}, zipfile.ZIP_DEFLATED)
    tracemalloc.start()
    try:
        assert found(content) == [f"error {code}"]
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_zip_bomb_is_refused_by_its_declared_size(sample):
    with zipfile.ZipFile(file := io.BytesIO(zipped(records(sample))), "a") as archive:
        archive.writestr("model/data/9", bytes(1000), zipfile.ZIP_DEFLATED)
        archive.getinfo("model/data/9").file_size = 1 << 40
    assert found(file.getvalue()) == ["error past-limit"]


def test_a_vast_directory(sample):
    assert found(zipped(records(sample) | {f"{n}{'x' * 60_000}": b"" for n in range(80)})) == [
        "error past-limit"
    ]


def test_deeply_nested_source(sample):
    content = zipped(records(sample) | {"code/a.py": b"torch.neg(" * 10_000})
    assert found(content, "full:2.1.0") == ["error past-limit"]


def test_mutated_files_never_yield_other_bytes(sample):
    generator = random.Random(1)
    original, refused = records(sample), 0
    for _ in range(1000):
        if use_every_way(content := mutate(sample, generator)):
            assert dict(read_model(content).archive).items() <= original.items()
        else:
            refused += 1
    assert refused > 500


@pytest.mark.parametrize("record", ["data.pkl", "bytecode.pkl", ".py"])
def test_mutated_records_behind_valid_crcs(sample_module, record):
    generator = random.Random(2)
    failing = computing("torch.linalg.inv(x) if x.dim() > 1 else x.to('cuda')")
    files = [full(sample_module), full(failing)] if record == ".py" else [lite(sample_module), lite(failing)]
    read = 0
    for named in list(map(records, [*files, backported(lite(failing), 5)])) * 300:
        name = next(name for name in named if name.endswith(record))
        read += use_every_way(zipped(named | {name: mutate(named[name], generator)}))
    assert 0 < read < 900


def test_mutated_flatbuffers(sample_module):
    generator = random.Random(3)
    content = lite(sample_module, _use_flatbuffer=True)
    assert 0 < sum(use_every_way(mutate(content, generator)) for _ in range(800)) < 800
