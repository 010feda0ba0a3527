"""``pyjvm-torch check``: check models, or a whole app, against an Android release."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pyjvm_torch.cli import llm
from pyjvm_torch.cli.options import add_target, show
from pyjvm_torch.findings import Finding
from pyjvm_torch.lint import UNKNOWN_TARGET, CheckReport, check_apk, check_app, check_file, is_package
from pyjvm_torch.modelfile import choose_target
from pyjvm_torch.targets import Target

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="MODEL-or-APP",
        help="a model file, an app's Gradle folder, or an APK",
    )
    add_target(parser, default=None)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--strict", action="store_true", help="exit with 1 for warnings too")
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="CODE", help="leave out findings with this code"
    )
    llm.add_arguments(parser, "check")


def run(args: argparse.Namespace) -> int:
    chosen = Target.parse(args.target) if args.target is not None else None
    ignored = {code.strip().lower() for codes in args.ignore for code in codes.split(",")} - {UNKNOWN_TARGET}
    paths, tokenizer, weights = llm.sorted_paths(args)
    reports = [
        replace(report, findings=[finding for finding in report.findings if finding.code not in ignored])
        for path in paths
        for report in _check(path, chosen, tokenizer, weights)
    ]
    reports = [report for report in reports if report.findings or report.target]
    findings = [finding for report in reports for finding in report.findings]
    counts = Counter(finding.severity for finding in findings)
    if args.json:
        totals = {"errors": counts["error"], "warnings": counts["warning"]}
        print(
            json.dumps({"version": JSON_VERSION, **totals, "reports": list(map(_as_json, reports))}, indent=2)
        )
    else:
        for report in reports:
            _show(report)
        models = len({report.path for report in reports if report.target})
        totals = {"model": models, "error": counts["error"], "warning": counts["warning"]}
        show(", ".join(f"{number} {noun}{'' if number == 1 else 's'}" for noun, number in totals.items()))
    if any(finding.code == UNKNOWN_TARGET for finding in findings):
        return 2
    return int(bool(counts["error"] or (args.strict and findings)))


def _check(
    path: Path, chosen: Target | None, tokenizer: Path | None, weights: list[Path]
) -> list[CheckReport]:
    if not path.is_dir() and not is_package(path):
        target = choose_target(path, chosen)
        return [CheckReport(path, check_file(path, target, tokenizer, weights), target)]
    reports = check_app(path, chosen) if path.is_dir() else check_apk(path, chosen)
    codes = {finding.code for report in reports for finding in report.findings}
    if any(report.target for report in reports) or codes & {UNKNOWN_TARGET, "missing-model"}:
        return reports
    fix = "If the app downloads its models, check those files with --target."
    return [
        *reports,
        CheckReport(path, [Finding("no-models", "No model was found to check.", fix, "warning")]),
    ]


def _show(report: CheckReport) -> None:
    place = f"{report.path}:{report.line}" if report.line else str(report.path)
    target = f" on {report.target.description}" if report.target else ""
    _show_line(f"{place}{target}:{'' if report.findings else ' ok'}")
    for finding in report.findings:
        _show_line(f"  {finding.severity} {finding.code}: {finding.cause}")
        if finding.phone_text:
            _show_line(f"    phone: {finding.phone_text}")
        _show_line(f"    fix: {finding.fix}")


def _show_line(line: str) -> None:
    """A name from the file must not start a line of its own."""
    show(line.replace("\n", "\\n"))


def _as_json(report: CheckReport) -> dict[str, object]:
    return {
        "path": str(report.path),
        "line": report.line,
        "target": report.target and str(report.target),
        "judged_as": report.target and report.target.release,
        "findings": [finding.as_json() for finding in report.findings],
    }
