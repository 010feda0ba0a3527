"""Java's class data sharing for a compiler, which then starts without parsing and verifying its classes.

The first start lists the classes and the second makes the archive, so a cache that is used once never pays.
"""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pyjvm_torch import files, platforms
from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache, java

_SECTION = "class-archives"
_ARCHIVE = "classes.jsa"


class ClassArchive:
    def __init__(self, runner: java.Java, command: Sequence[str], classpath: Sequence[Path]) -> None:
        """``command`` starts that Java with all its options, and lacks only the main class."""
        self._command = command
        # Java passes over an archive if one of these has another time than it had.
        times = (str(int(path.stat().st_mtime)) for path in (runner.library, *classpath))
        self._key = cache.key(*command, *times)
        self._class_list = cache.root() / _SECTION / f"{self._key}.txt"

    def options(self, new_list: Path) -> list[str]:
        """They use the archive, or else have the classes listed in ``new_list``."""
        if not self._class_list.exists():
            return [f"-XX:DumpLoadedClassList={new_list}"]
        try:
            archive = cache.entry(_SECTION, self._key, self._dump) / _ARCHIVE
        except SetupError:
            # A filled cache may be read-only.
            return []
        option = f"-XX:SharedArchiveFile={platforms.for_java_command(archive)}"
        return [option, "-Xlog:disable"] if archive.exists() else []

    def keep(self, new_list: Path) -> None:
        with contextlib.suppress(OSError):
            whole_lines = new_list.read_bytes().rpartition(b"\n")[0]
            self._class_list.parent.mkdir(exist_ok=True)
            files.write_atomically(self._class_list, whole_lines)

    def _dump(self, staging: Path) -> None:
        """A Java that cannot do it leaves the entry empty, and is not asked again."""
        options = [
            f"-XX:SharedClassListFile={platforms.for_java_command(self._class_list)}",
            f"-XX:SharedArchiveFile={platforms.for_java_command(staging / _ARCHIVE)}",
        ]
        if subprocess.run(
            [*self._command, "-Xshare:dump", *options], capture_output=True, check=False
        ).returncode:
            (staging / _ARCHIVE).unlink(missing_ok=True)
