"""``pyjvm-torch verify``: replay models' goldens through Java."""

from __future__ import annotations

import argparse
from pathlib import Path

from pyjvm_torch.cli import options
from pyjvm_torch.errors import Error, SetupError, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument(
        "--golden", metavar="PATH", help="the golden, or a folder of goldens (default: beside each model)"
    )
    options.add_target(parser, default=None)
    options.add_runtime(parser)


def run(args: argparse.Namespace) -> int:
    from pyjvm_torch.golden.file import SOURCES
    from pyjvm_torch.golden.replay import verify

    if args.golden and len(args.models) > 1 and not Path(args.golden).is_dir():
        raise UsageError(
            "One golden cannot belong to several models. Give --golden a folder, or name one model."
        )
    failed = 0
    for model in args.models:
        try:
            golden = verify(model, args.golden, target=args.target, runtime=args.runtime)
        except (UsageError, SetupError):
            raise
        except Error as error:
            failed += 1
            options.show(f"FAILED {model}\n  " + str(error).replace("\n", "\n  "))
        else:
            calls = "1 call matches" if len(golden.calls) == 1 else f"{len(golden.calls)} calls match"
            options.show(f"ok     {model}: {calls} {SOURCES[golden.source]}")
    if len(args.models) > 1:
        options.show(f"{len(args.models) - failed} passed, {failed} failed")
    return 1 if failed else 0
