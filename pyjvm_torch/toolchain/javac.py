"""Compiles Java into the cache with ECJ, which runs on a Java that has no compiler of its own."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import files
from pyjvm_torch.errors import Error, SetupError
from pyjvm_torch.toolchain import cache, jars, java

_ECJ_NEEDS_JAVA = 17
_PROBLEM = re.compile(r"^(.+\.java):(\d+): error: (.*)$", re.MULTILINE)


class Problem(NamedTuple):
    file: Path
    line: int
    message: str


class CompileError(Error):
    """Its text is the compiler's output, with source lines."""

    def __init__(self, output: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(output)
        self.problems = problems


def compile_java(
    sources: Sequence[Path], classpath: Sequence[Path] = (), *, level: int = 11, options: Sequence[str] = ()
) -> Path:
    """Return a folder of classes, compiling only if the sources, the classpath or the settings are new."""
    runner = java.find(_ECJ_NEEDS_JAVA)
    settings = [
        "-source",
        str(level),
        "-target",
        str(level),
        "-encoding",
        "UTF-8",
        "-g",
        "-proc:none",
        *options,
    ]

    def build(staging: Path) -> None:
        # An empty classpath would mean the working directory.
        path = os.pathsep.join(map(str, classpath or [staging]))
        _run_ecj(runner, [*settings, "-d", str(staging), "-cp", path, *map(str, sources)], staging)

    compiler = (jars.PINS / "ecj.txt").read_bytes()
    key = cache.key(compiler, str(runner.version), *settings, content_key(sources), content_key(classpath))
    return cache.entry("classes", key, build)


def content_key(paths: Iterable[Path]) -> str:
    """A key for the content of files and folders, wherever they are."""
    cached = cache.root()
    parts = []
    for path in paths:
        if path.is_relative_to(cached):
            # An entry is named after its content already.
            parts.append(path.relative_to(cached).as_posix())
        elif path.is_dir():
            for member in sorted(filter(Path.is_file, path.rglob("*"))):
                parts += [member.relative_to(path).as_posix(), files.sha256(member)]
        else:
            parts += [path.name, files.sha256(path)]
    return cache.key(*parts)


def run_tool(runner: java.Java, arguments: Sequence[str], scratch: Path) -> tuple[int, str]:
    """Run a compiler on its own JVM, and return its exit status and output."""
    # A file of arguments, because a long classpath overflows the command line on Windows.
    argument_file = scratch / "arguments"
    quoted = ('"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"' for word in arguments)
    argument_file.write_bytes(os.fsencode("\n".join(quoted)))
    quick_start = ["-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dstderr.encoding=UTF-8"]
    result = subprocess.run(
        [runner.executable, *quick_start, f"@{argument_file}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    argument_file.unlink()
    return result.returncode, result.stdout.strip()


def _run_ecj(runner: java.Java, arguments: Sequence[str], scratch: Path) -> None:
    command = ["-jar", str(*jars.pinned("ecj")), "-nowarn", "-Xemacs", *arguments]
    status, output = run_tool(runner, command, scratch)
    if status == 0:
        return
    problems = [Problem(Path(file), int(line), text) for file, line, text in _PROBLEM.findall(output)]
    if not problems:
        raise SetupError(
            f"The Java compiler failed on {runner.home}:\n{output}\n"
            "Check that the disk has room, or set JAVA_HOME to another JDK."
        )
    raise CompileError(output, problems)
