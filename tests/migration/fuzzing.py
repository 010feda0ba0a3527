"""Converts generated programs, and compares each with TorchScript over a series of calls.

    python -m tests.migration.fuzzing FIRST LAST [--java]

It prints one line for each seed, so a run that was stopped can go on from the next.
"""

import argparse
import collections
import contextlib
import tempfile
import warnings
from pathlib import Path

import torch

from pyjvm_torch import JavaError, Module, torch_internals
from pyjvm_torch.calls.runners import module_runner
from pyjvm_torch.migration.lowering import lowered
from pyjvm_torch.migration.refusal import Unconvertible
from pyjvm_torch.targets import DEFAULT_EXECUTORCH_TARGET, Target
from tests.migration.programs import Program
from tests.migration.support import converted

Outcome = collections.namedtuple("Outcome", "verdict detail", defaults=[""])


def outcome_of(program, *, through_java=False):
    """The verdict is "same", "refused", "differs", or "invalid" if TorchScript fails on the first call."""
    calls = program.calls()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        scripted = torch_internals.script(program.module())
        content = scripted.save_to_buffer()
        # The optimiser can make a constant of a tensor that is written later. A lite file runs without it.
        with torch.jit.optimized_execution(False):
            expected = _results(module_runner(scripted), calls)
        if expected[0] is None:
            return Outcome("invalid")
        try:
            conversion = converted(content, calls[0], dynamic=program.dynamic)
            with (on_executorch if through_java else _in_pytorch)(conversion) as run:
                return _compared(conversion, run, calls, expected)
        except Unconvertible as refusal:
            return Outcome("refused", refusal.cause)


def failure_of(program, **settings):
    """The smallest program that still differs, and how."""
    small = program.shrunk(lambda each: outcome_of(each, **settings).verdict == "differs")
    code = small.source.partition("flag: bool):")[2]
    return f"Seed {program.seed}, with {small.dynamic}:{code}{outcome_of(small, **settings).detail}"


def _results(run, calls):
    """They end with None at a call that raises, since it may have changed only some of the state."""
    results = []
    for call in calls:
        try:
            results.append(run("forward", call))
        except torch.jit.Error:
            return [*results, None]
        except RuntimeError:
            # The grammar does not know which tensors can be viewed, or which overlap.
            return results or [None]
    return results


def _compared(conversion, run, calls, expected):
    for number, (call, old) in enumerate(zip(calls, expected, strict=False), start=1):
        try:
            new = run(*conversion.arguments.flatten(call))
        except (RuntimeError, IndexError, JavaError) as error:
            return Outcome("same") if old is None else Outcome("differs", f"Call {number} fails: {error}")
        if old is None:
            return Outcome("differs", f"Call {number} raises only in TorchScript.")
        try:
            torch.testing.assert_close(tuple(new), conversion.flat.outputs_for(*old), rtol=0, atol=0)
        except AssertionError as error:
            return Outcome("differs", f"Call {number}: {error}")
    return Outcome("same")


@contextlib.contextmanager
def _in_pytorch(conversion):
    program = conversion.program
    held = {**program.constants, **program.state_dict}
    specs = program.graph_signature.input_specs
    state = [held[spec.target].clone() for spec in specs if spec.target]
    yield lambda *inputs: program.graph_module(*state, *inputs)


@contextlib.contextmanager
def on_executorch(conversion):
    target = Target.parse(DEFAULT_EXECUTORCH_TARGET)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.pte")
        path.write_bytes(
            lowered({"forward": conversion.program}, {}, target, {"forward": conversion.nodes}).content
        )
        with Module.load(path) as module:
            yield module


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--java", action="store_true", help="lower each program, and run it through Java")
    options = parser.parse_args()
    torch.set_num_threads(1)
    counts = collections.Counter()
    for seed in range(options.first, options.last + 1):
        verdict, detail = outcome_of(Program.of(seed), through_java=options.java)
        if verdict == "differs":
            detail = failure_of(Program.of(seed), through_java=options.java)
        counts[verdict] += 1
        print(seed, verdict, detail, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
