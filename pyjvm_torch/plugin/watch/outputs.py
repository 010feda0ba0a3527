"""Tells a save from a file that the tests themselves wrote, which would start run after run."""

from __future__ import annotations

from collections.abc import Set
from pathlib import Path

from pyjvm_torch import files
from pyjvm_torch.findings import listing
from pyjvm_torch.plugin.watch.messages import RunReport
from pyjvm_torch.plugin.watch.stamps import stamp_of
from pyjvm_torch.terminal import printable

SOURCE_SUFFIXES = {".py", ".java", ".kt", ".kts", ".gradle", ".ini", ".toml", ".cfg", ".properties"}


class RunOutputs:
    """A run reports what its Python wrote. What Java or another process writes is known by its recurring."""

    def __init__(self) -> None:
        self._digests: dict[Path, str | None] = {}
        self._during_this_run: set[Path] = set()
        # Files, and patterns for the new ones.
        self._during_last_run: set[Path] = set()
        self._announced: set[Path] = set()
        self._logs: set[Path] = set()
        self._left_by_runs: set[Path] = set()

    def with_new_content(self, changed: set[Path], verdict_at: int | None) -> set[Path]:
        """Leaves out files that were written during the run with what they held when that last happened."""
        news = set()
        for path in changed:
            try:
                is_later = verdict_at is not None and path.stat().st_ctime_ns >= verdict_at
                digest = "folder" if path.is_dir() else files.sha256(path)
            except OSError:
                is_later, digest = verdict_at is not None, None
            if is_later or self._digests.get(path, "") != digest:
                news.add(path)
            if not is_later and path.suffix not in SOURCE_SUFFIXES:
                self._during_this_run.add(path)
            self._digests[path] = digest
        return news

    def saves_among(self, changed: set[Path]) -> set[Path]:
        """For files that changed between runs."""
        saved = changed - self._logs
        for path in saved:
            self._digests.pop(path, None)
        self._during_last_run -= saved
        self._left_by_runs -= saved
        return saved

    def leave_out(self, changed: set[Path], report: RunReport, present: Set[Path]) -> set[Path]:
        """At the end of a run, at whose start the files and folders ``present`` were there."""
        during, self._during_this_run = self._during_this_run, set()
        came_and_went = {path for path in during - present if not path.exists()}
        read_since = {path for path in during & report.read.keys() if report.read[path] == stamp_of(path)}
        # Such as old checkpoints.
        cleared_away = {path for path in self._left_by_runs if not path.exists()}
        harmless = (during & report.written) | came_and_went | read_since | cleared_away
        suspects = _suspects(during - harmless, report, present)
        recurring = {path for path, kind in suspects.items() if {path, kind} & self._during_last_run}
        self._during_last_run = {*suspects, *suspects.values()}
        self._left_by_runs = (self._left_by_runs - cleared_away) | (during & report.written) | recurring
        self._announce({suspects[path] for path in changed & recurring})
        # Such as the one that `tee` keeps, which grows after the run too.
        self._logs = {path for path in recurring - report.named.keys() if path.suffix == ".log"}
        return changed - harmless - recurring

    def _announce(self, outputs: set[Path]) -> None:
        if news := outputs - self._announced:
            names = listing(path.name for path in news)
            print(
                printable(f"pyjvm-torch: the tests seem to write {names}, so that starts no run"), flush=True
            )
            self._announced |= news


def _suspects(changed: set[Path], report: RunReport, present: Set[Path]) -> dict[Path, Path]:
    """The files that may be outputs. A new one has a pattern, since its name may be another at each run."""
    # A setting that names the whole project says nothing of one file in it.
    inputs = [folder for folder in report.inputs if not Path.cwd().is_relative_to(folder)]
    # New files beside those that the tests read are more of them, as when pictures are being copied in.
    read = {*report.read, *(_pattern(path, present) for path in report.read.keys() & present)}
    kinds = {path: path if path in present else _pattern(path, present) for path in changed}
    return {
        path: kind
        for path, kind in kinds.items()
        if kind not in read and not any(map(path.is_relative_to, inputs))
    }


def _pattern(file: Path, present: Set[Path]) -> Path:
    folder = next((each for each in file.parents if each in present), file.parents[-1])
    return folder / f"*{file.suffix}"
