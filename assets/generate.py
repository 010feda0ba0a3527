"""Writes the standard assets: the same as ``pyjvm-torch assets``, with the same options."""

import sys

from pyjvm_torch.cli import main

if __name__ == "__main__":
    sys.exit(main(["assets", *sys.argv[1:]]))
