"""Gives the Windows Python two limits that an ordinary user has on Windows, and that Wine leaves out."""

import errno
import os
import sys

_MAX_PATH = 260
_PRIVILEGE_NOT_HELD = 1314
_EVENTS_WITH_A_PATH = {"open", "os.listdir", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.scandir"}


def _enforce(event, arguments):
    if event == "os.symlink":
        raise OSError(
            errno.EINVAL, "A required privilege is not held by the client", None, _PRIVILEGE_NOT_HELD
        )
    if event in _EVENTS_WITH_A_PATH and isinstance(arguments[0], str | os.PathLike):
        path = str(arguments[0])
        if len(path) >= _MAX_PATH and not path.startswith("\\\\?\\"):
            raise FileNotFoundError(errno.ENOENT, "The path is longer than Windows allows", path)


sys.addaudithook(_enforce)
