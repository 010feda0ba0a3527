"""The modules of a Gradle project, read without running Gradle."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyjvm_torch.android.lint import text

BUILD_FILES = ("build.gradle", "build.gradle.kts")

_SETTINGS_FILES = ("settings.gradle", "settings.gradle.kts")
_APPLICATION = re.compile(r"(?i)android[.-]?application\b(?!.*\bapply\W+false)|\bapplicationId\b")
_PROJECT = re.compile(r"""\bproject\s*\(\s*(?:path\s*[:=]\s*)?["']([^"'\n]+)|\bprojects\.([\w.]+)""")
_SOURCE_SET = re.compile(r"\b(main|debug|release|test\w*|androidTest\w*)\b")


@dataclass(frozen=True)
class Module:
    build_file: Path

    @property
    def folder(self) -> Path:
        return self.build_file.parent

    @cached_property
    def script(self) -> str:
        return text.code(self.build_file)

    @cached_property
    def lineage(self) -> list[Path]:
        """Its folder and those above, up to the project's root."""
        folders = [self.folder]
        for parent in (self.folder.resolve(), *self.folder.resolve().parents):
            if any((parent / name).is_file() for name in _SETTINGS_FILES):
                return folders
            folders.append(Path(os.path.normpath(folders[-1] / "..")))
        return folders[:2]

    @property
    def is_application(self) -> bool:
        return bool(_APPLICATION.search(self.script))

    def source_sets(self) -> list[Path]:
        """Those that go into the APK."""
        return [
            path
            for path in sorted(self.folder.glob("src/*"))
            if path.is_dir() and not is_for_tests(path.name)
        ]

    def asset_folders(self) -> list[Path]:
        folders = [source_set / name for source_set in self.source_sets() for name in ("assets", "res/raw")]
        for match in re.finditer(r"\bassets\s*[.{]\s*(?:set)?[sS]rcDirs?\b", self.script):
            source_sets = _SOURCE_SET.findall(self.script, max(0, match.start() - 2000), match.start())
            if not (source_sets and is_for_tests(source_sets[-1])):
                folders += map(self.file, text.strings(text.statement(self.script, match.end())))
        return folders

    def file(self, name: str) -> Path:
        rooted = re.match(r"\$\{?(?:project\.)?(?:(rootDir|rootProject\.\w+)|projectDir)\}?/", name)
        base = self.lineage[-1] if rooted and rooted[1] else self.folder
        return Path(os.path.normpath(base / name[rooted.end() if rooted else 0 :].replace("\0", "")))

    def with_its_libraries(self) -> list[Module]:
        """Itself, and the modules of its project that it depends on, however indirectly."""
        root = self.lineage[-1]
        found, siblings = [self], None
        for module in found:
            for path, accessor in _PROJECT.findall(module.script):
                siblings = siblings or {
                    _key(os.path.relpath(each.folder, root)): each for each in modules_in(root)
                }
                library = siblings.get(_key(path or accessor))
                if library and all(library.folder.resolve() != each.folder.resolve() for each in found):
                    found.append(library)
        return found


def modules_in(folder: Path) -> list[Module]:
    return [Module(path) for path in text.walk(folder, skip_generated=True) if path.name in BUILD_FILES]


def apps_in(folder: Path) -> list[list[Module]]:
    """Each application with its libraries; or all modules together, where there is no application."""
    modules = modules_in(folder)
    applications = [module.with_its_libraries() for module in modules if module.is_application]
    return applications or (
        [list(dict.fromkeys(m for each in modules for m in each.with_its_libraries()))] if modules else []
    )


def is_for_tests(name: str) -> bool:
    """Of a source set or a configuration."""
    return name.startswith(("test", "androidTest", "sharedTest")) or name.endswith("Test")


def _key(name: str) -> str:
    """The same for ``ml/core-lib``, ``:ml:core-lib`` and ``ml.coreLib``."""
    return re.sub(r"[\W_]", "", name).lower()
