"""``pyjvm-torch classpath``"""

from __future__ import annotations

import argparse
import os

from pyjvm_torch.toolchain import host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Example: java -cp "$(pyjvm-torch classpath):." Main'


def run(arguments: argparse.Namespace) -> int:
    print(os.pathsep.join(map(str, host.classpath())))
    return 0
