import io
import struct

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyjvm_torch import pte, torch_internals
from pyjvm_torch.flat_tables import Buffer
from pyjvm_torch.pte import plans
from tests.pte import files


def code_of(content):
    [finding] = pte.check_program(content)
    assert finding.phone_text.startswith("[ExecuTorch Error 0x12]") and finding.fix
    return finding.code


def test_every_truncation_is_found():
    content = files.delegated().read_bytes()
    assert {code_of(content[:size]) for size in range(40, len(content), 7)} == {"truncated"}
    assert all(code_of(content[:size]) for size in range(40))


def test_other_kinds_of_file_are_named():
    checkpoint = io.BytesIO()
    torch.save({"weight": torch.ones(1)}, checkpoint)
    script = torch_internals.script(torch.nn.ReLU())._save_to_buffer_for_lite_interpreter()
    content = files.plain().read_bytes()
    assert code_of(script) == "wrong-format"
    assert code_of(checkpoint.getvalue()) == "checkpoint"
    assert code_of(b"version https://git-lfs.github.com/spec/v1\n") == "lfs-pointer"
    assert code_of(content.replace(b"ET12", b"ET13", 1)) == "format-version"
    assert code_of(content.replace(b"\n", b"\r\n")) == "text-damage"


@pytest.mark.parametrize(
    ("field", "layout", "value", "code"),
    [(3, "<i", 10_000, "malformed"), (8, "<qq", 8, "malformed"), (8, "<qq", 2**40, "past-limit")],
    ids=["an input that is no value", "too little memory", "too much memory"],
)
def test_a_method_with_impossible_numbers(field, layout, value, code):
    content = bytearray(files.delegated().read_bytes())
    [plan] = Buffer(bytes(content)).root().tables(1)
    struct.pack_into(layout, content, plan.span(field, 1).start, *[value] * (len(layout) - 1))
    assert code_of(bytes(content)) == code


def test_a_vector_of_too_many_tables_is_refused_before_it_is_read():
    count = plans.MAX_TABLES + 1
    # The root's offset and identifier, its layout, the root itself, and its vector of methods.
    content = struct.pack("<I4s4HiII", 16, b"ET12", 8, 8, 0, 4, 8, 4, count) + bytes(4 * count)
    assert code_of(content) == "past-limit"


@settings(max_examples=400)
@given(st.data())
def test_any_damage_gives_findings_and_no_exception(data):
    content = bytearray(files.delegated().read_bytes())
    words = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 4, bytes(4), b"\xff\xff\xff\x7f"])
    for at, word in data.draw(
        st.lists(st.tuples(st.integers(8, len(content) - 4), words), min_size=1, max_size=6)
    ):
        content[at : at + len(word)] = word
    assert all(finding.cause and finding.fix for finding in pte.check_program(bytes(content)))
