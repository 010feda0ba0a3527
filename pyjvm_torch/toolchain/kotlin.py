"""Compiles Kotlin into the cache."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pyjvm_torch.errors import SetupError
from pyjvm_torch.toolchain import cache, jars, java, javac

_PROBLEM = re.compile(r"^(.+\.kt):(\d+):\d+: error: (.*)$", re.MULTILINE)


def libraries() -> list[Path]:
    """What compiled Kotlin needs at run time."""
    return jars.pinned("kotlin-stdlib")


def compile_kotlin(sources: Sequence[Path], classpath: Sequence[Path], *, level: int = 11) -> Path:
    """Return a folder of classes. Java files among ``sources`` are read for their declarations only."""
    runner = java.find(17)
    settings = ["-no-stdlib", "-no-reflect", "-nowarn", "-jvm-target", str(level), "-module-name", "main"]

    def build(staging: Path) -> None:
        compiler = os.pathsep.join(map(str, [*jars.pinned("kotlinc"), *libraries()]))
        path = os.pathsep.join(map(str, [*classpath, *libraries()]))
        main = ["-Xss8m", "-cp", compiler, "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler"]
        arguments = [*main, *settings, "-d", str(staging), "-cp", path, *map(str, sources)]
        status, output = javac.run_tool(runner, arguments, staging)
        if status == 0:
            return
        # The compiler shortens paths below the working directory.
        problems = [
            javac.Problem(Path(file).absolute(), int(line), text)
            for file, line, text in _PROBLEM.findall(output)
        ]
        if not problems:
            raise SetupError(
                f"The Kotlin compiler failed on {runner.home}:\n{output}\n"
                "Check that the disk has room, or set JAVA_HOME to another JDK."
            )
        raise javac.CompileError(output, problems)

    pins = [(jars.PINS / f"{group}.txt").read_bytes() for group in ("kotlinc", "kotlin-stdlib")]
    contents = javac.content_key(sources), javac.content_key(classpath)
    return cache.entry("classes", cache.key(*pins, str(runner.version), *settings, *contents), build)
