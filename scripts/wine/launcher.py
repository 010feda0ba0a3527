"""What ``scripts/wine/python`` runs. It needs only Python's standard library."""

import sys

import installing
import running

if __name__ == "__main__":
    installing.bring_up_to_date()
    sys.exit(running.python(sys.argv[1:]))
