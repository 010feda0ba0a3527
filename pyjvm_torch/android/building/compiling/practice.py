"""Warms the compilers up, since a first compilation takes several times as long as a later one."""

from __future__ import annotations

import dataclasses
import shutil
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch import platforms
from pyjvm_torch.toolchain import cache, javac, kotlin, tools

_JAVA = """import java.util.*;
class Sample { @org.junit.Test public void runs() {
List<String> all = new ArrayList<>(); all.forEach(each -> org.junit.Assert.fail("a" + each)); } }"""
_KOTLIN = """data class Sample(val x: Int = 1) { @org.junit.Test fun runs() {
org.junit.Assert.assertEquals("$x", floatArrayOf(1f).map { it + x }.maxOrNull()?.toString()) } }"""


class Exercise(NamedTuple):
    """The Kotlin file that was saved last. The next edit probably needs the same parts of the compiler."""

    saved_at: float
    compiler: kotlin.Compiler
    sources: list[Path]
    rest_of_module: Path

    @classmethod
    def among(cls, paths: Collection[Path], compiler: kotlin.Compiler, jar: Path) -> Exercise:
        in_kotlin, in_java = ([path for path in paths if path.suffix == each] for each in (".kt", ".java"))
        saved_at, newest = max((path.stat().st_mtime, path) for path in in_kotlin)
        # A compiler keeps what it has read of a jar, and only those in the cache never change.
        classpath = [path for path in compiler.classpath if path.is_relative_to(cache.root())]
        return cls(
            saved_at,
            dataclasses.replace(compiler, classpath=classpath, run=tools.run),
            [newest, *in_java],
            jar,
        )

    def do(self, run: javac.Runner) -> bool:
        """Whether it compiled. The classes are thrown away."""
        with platforms.temporary_folder() as scratch:
            copies = [Path(scratch, str(number), path.name) for number, path in enumerate(self.sources)]
            for source, copy in zip(self.sources, copies, strict=True):
                copy.parent.mkdir()
                shutil.copyfile(source, copy)
            compiler = dataclasses.replace(self.compiler, run=run)
            return compiler.compile_into(Path(scratch, "classes"), copies, self.rest_of_module)[0] == 0


def java_sample(scratch: Path, classpath: Sequence[Path], run: javac.Runner) -> None:
    cache.remove(javac.compile_java([_written(scratch / "Sample.java", _JAVA)], classpath, run=run))


def kotlin_sample(
    scratch: Path, classpath: Sequence[Path], dialect: kotlin.Dialect, run: javac.Runner
) -> None:
    kotlin.Compiler(classpath, dialect=dialect, run=run).compile_into(
        scratch / "sample", [_written(scratch / "Sample.kt", _KOTLIN)]
    )


def _written(path: Path, text: str) -> Path:
    """With a comment that the cache has not seen."""
    path.write_text(f"{text} // {uuid.uuid4()}")
    return path
