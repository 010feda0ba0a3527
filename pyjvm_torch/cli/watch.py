"""``pyjvm-torch watch``: run pytest again at each save."""

from __future__ import annotations

import argparse
import signal
import sys

from pyjvm_torch.plugin.watch.loop import watch

TAKES_OTHER_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [PYTEST ARGS]"
    parser.allow_abbrev = False
    parser.epilog = "All arguments go to pytest. Ctrl-C stops it."


def run(arguments: argparse.Namespace) -> int:
    # So that the run under way is ended, and the scratch folder removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    watch(arguments.other_arguments)
