"""Generated programs, converted and compared with TorchScript."""

import dataclasses
from unittest import mock

import pytest

from pyjvm_torch.migration.memory import _Link
from tests.migration.fuzzing import failure_of, outcome_of
from tests.migration.programs import Block, Program

MOST_REFUSED = 0.1


def assert_none_differs(seeds, **settings):
    outcomes = {program: outcome_of(program, **settings) for program in map(Program.of, seeds)}
    wrong = [program for program, (verdict, _) in outcomes.items() if verdict == "differs"]
    assert not wrong, failure_of(wrong[0], **settings)
    # A converter that refused everything would never be wrong.
    others = [outcome for outcome in outcomes.values() if outcome.verdict != "same"]
    assert len(others) <= MOST_REFUSED * len(outcomes), others


def test_a_sample():
    assert_none_differs(range(40))


def test_a_sample_through_java():
    assert_none_differs(range(3), through_java=True)


@pytest.mark.acceptance
@pytest.mark.parametrize("first", range(200, 5_200, 500))
def test_many(first):
    assert_none_differs(range(first, first + 500))


@pytest.mark.acceptance
def test_many_through_java():
    # In one piece: in a group of 50, chance alone can put the share of refusals over the limit.
    assert_none_differs(range(200), through_java=True)


def test_a_dropped_write_is_found_and_shrunk():
    program = Program(0, ("u += x", Block("if flag:", ("self.table[n % 4] = x",), ("i = 2",))), False)
    with mock.patch.object(_Link, "push"):
        small = program.shrunk(lambda each: outcome_of(each).verdict == "differs")
    assert small == dataclasses.replace(program, body=("self.table[n % 4] = x",))


@pytest.mark.parametrize(
    "body",
    [
        ["u = self.table[n % 4]", "self.table.neg_()"],
        ["m[n % 4][n % 3] = 7.0"],
        ["u = self.total if flag else torch.zeros(4)", "u += x"],
        ["u = m[0] if flag else m[:, 1]", "u += x"],
        ["u = v if flag else x", "v += 1", "x *= 2"],
        ["pair[n % 2].add_(x)", "self.history[n % 2] = x + 1"],
        ["pair = self.history", Block("if flag:", ("self.history[0] = x * 2",)), "pair[1] = x * 3"],
        ["u = m[0]", Block("if flag:", ("u += x",), ("m *= 2",))],
        ["m.reshape(-1)[n % 16] = 9.0", "m.t().contiguous().zero_()"],
    ],
    ids=str,
)
def test_a_write_reaches_each_alias(body):
    assert outcome_of(Program(0, tuple(body), False)) == ("same", "")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (["u = m[n % 4] if flag else x", "u += 1"], "aten::add_ in step"),
        ([Block("if n > 0:", ("(x if flag else m[n % 4]).zero_()",))], "aten::zero_ in step"),
        (["m[:, n % 4].contiguous().zero_()"], "a value in later use may share"),
        (["u = self.last + 1", "self.total += x", "self.last = self.total"], "held twice, in last and total"),
    ],
    ids=str,
)
def test_a_write_that_cannot_be_carried_over_is_refused(body, cause):
    outcome = outcome_of(Program(0, tuple(body), False))
    assert outcome.verdict == "refused" and cause in outcome.detail
