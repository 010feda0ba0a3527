"""``pyjvm-torch record``: write a snapshot for a model that exists only as a file."""

from __future__ import annotations

import argparse
import contextlib
import functools
from pathlib import Path

from pyjvm_torch import modelfile
from pyjvm_torch.calls.tolerance import Tolerance
from pyjvm_torch.cli import inputs, llm, options
from pyjvm_torch.golden.paths import place_for_golden
from pyjvm_torch.golden.replay import record
from pyjvm_torch.mirror import Module


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .pte or .ptl file")
    inputs.add_arguments(parser)
    parser.add_argument(
        "--golden", metavar="PATH", help="the .golden file to write (default: beside the model)"
    )
    parser.add_argument(
        "--append", action="store_true", help="add this call to those that were recorded before"
    )
    parser.add_argument(
        "--force", action="store_true", help="replace even a golden that export or migrate wrote"
    )
    parser.add_argument("--rtol", type=float, metavar="X", help="the relative tolerance (default: by dtype)")
    parser.add_argument(
        "--atol", type=float, metavar="X", help="an absolute tolerance, which is added (default: 0)"
    )
    parser.add_argument(
        "--step", type=float, metavar="X", help="let a quantised result be off by one step of this size"
    )
    options.add_target(parser, default=None)
    options.add_runtime(parser)
    llm.add_arguments(parser, "record")


def run(args: argparse.Namespace) -> int:
    if llm.is_wanted(args):
        return llm.record(args)
    tolerance = Tolerance(rtol=args.rtol, atol=args.atol, step=args.step)
    model = modelfile.read(args.model)
    with contextlib.ExitStack() as modules:
        load = functools.partial(Module.load, args.model, target=args.target, runtime=args.runtime)
        calls = inputs.read_calls(args, model, functools.cache(lambda: modules.enter_context(load())))
    path = place_for_golden(args.model, args.golden)
    verb = "Wrote" if not path.exists() else "Extended" if args.append else "Replaced"
    snapshot = record(
        args.model,
        calls,
        method=args.method,
        golden=path,
        tolerance=tolerance if tolerance.settings() else None,
        append=args.append,
        force=args.force,
        target=args.target,
        runtime=args.runtime,
    )
    options.show(f"{verb} {path}: a snapshot of {len(snapshot.calls)} call(s).")
    options.show(
        "It shows whether results change. It is not parity with eager PyTorch, which needs export()."
    )
    return 0
