"""Runs pytest on a project in a process of its own, as a user would."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from xml.etree import ElementTree

# These JVMs end before an optimising compiler or a parallel collector could pay off.
QUICK_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


@dataclass
class Result:
    status: int
    text: str
    cases: dict

    @property
    def outcomes(self):
        """By "Class.test", as --junitxml has them: passed, failure, error or skipped."""
        return {
            name: _verdict(case).tag if _verdict(case) is not None else "passed"
            for name, case in self.cases.items()
        }

    def report(self, name):
        return _verdict(self.cases[name]).text

    def message(self, name):
        return _verdict(self.cases[name]).get("message")

    def output(self, name):
        return self.cases[name].findtext("system-out") + self.cases[name].findtext("system-err")


def _verdict(case):
    return next((child for child in case if child.tag in ("failure", "error", "skipped")), None)


def run_pytest(folder, *arguments, **environment):
    report = folder / "report.xml"
    report.unlink(missing_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    process = subprocess.run(
        [sys.executable, "-m", "pytest", f"--junitxml={report}", "-o", "junit_logging=out-err", *arguments],
        cwd=folder,
        env=inherited | QUICK_JAVA | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=500,
        check=False,
    )
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return Result(process.returncode, process.stdout, {_name(case): case for case in cases})


def _name(case):
    owner = re.fullmatch(r".*\.(?:java|kt)\.(.+)", case.get("classname"))
    return f"{owner[1]}.{case.get('name')}" if owner else case.get("name")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder


def copy(project, folder):
    ignored = shutil.ignore_patterns("build", "__pycache__", ".*")
    return shutil.copytree(project, folder, ignore=ignored, dirs_exist_ok=True)


def junit4(name, body="", header=""):
    """A class with one test, whose body is on line 4."""
    method = f"  @org.junit.Test public void runs() throws Exception {{\n    {body}\n  }}"
    return f"{header}\npublic class {name} {{\n{method}\n}}\n"
