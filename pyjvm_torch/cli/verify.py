"""``pyjvm-torch verify``: replay models' goldens through Java."""

from __future__ import annotations

import argparse
import contextlib
import json
import time
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pyjvm_torch import files, jvm
from pyjvm_torch.cli import options
from pyjvm_torch.errors import Error, SetupError, UsageError
from pyjvm_torch.golden.outline import target_of
from pyjvm_torch.golden.paths import check_report_path, golden_path
from pyjvm_torch.jvm.memory import Memory, MemoryWatch
from pyjvm_torch.targets import Runtime, Target
from pyjvm_torch.terminal import printable

JSON_VERSION = 1


class VerifyOutcome(NamedTuple):
    model: str
    # "passed", "failed", or "error" if the model could not be checked.
    status: str
    message: str
    seconds: float
    # Of the golden, for a model that passed.
    source: str | None = None
    calls: int | None = None
    target: str | None = None
    # In bytes, where the platform can measure it, and what to know of a large one.
    peak_memory: int | None = None
    warning: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        type=Path,
        metavar="MODEL",
        help="a .pte or .ptl file, or an app's folder for all the models that it ships",
    )
    parser.add_argument(
        "--golden", metavar="PATH", help="the .golden file, or a folder of them (default: beside each model)"
    )
    parser.add_argument("--json", action="store_true", help="print the outcomes as JSON")
    parser.add_argument("--junitxml", type=Path, metavar="FILE", help="also write them as JUnit XML")
    options.add_target(parser, default=None)
    options.add_runtime(parser)


def run(args: argparse.Namespace) -> int:
    args.models = [model for path in args.models for model in _models_in(path)]
    if args.golden and len(args.models) > 1 and not Path(args.golden).is_dir():
        raise UsageError(
            "One golden cannot belong to several models.", "Give --golden a folder, or name one model."
        )
    if args.junitxml:
        check_report_path(args.junitxml, b"<testsuite", "a JUnit report")
    # So that the worker starts while this process imports torch. The load meets any error again.
    with contextlib.suppress(Error):
        if target := args.target or target_of(golden_path(args.models[0], args.golden)):
            jvm.start_worker(Target.parse(target), Runtime.parse(args.runtime))
    outcomes: list[VerifyOutcome] = []
    try:
        for model in args.models:
            _verify(model, args, outcomes)
    finally:
        # CI reads these after a failed step too, and must not find those of an earlier run.
        skipped = args.models[len(outcomes) :]
        outcomes += [VerifyOutcome(str(model), "error", "It was not checked.", 0.0) for model in skipped]
        if args.junitxml:
            args.junitxml.parent.mkdir(parents=True, exist_ok=True)
            files.write_atomically(args.junitxml, _junit(outcomes))
        if args.json:
            print(_json(outcomes))
    failed = sum(each.status != "passed" for each in outcomes)
    if len(outcomes) > 1 and not args.json:
        options.show(f"{len(outcomes) - failed} passed, {failed} failed")
    return 1 if failed else 0


def _models_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    from pyjvm_torch.lint import shipped_models

    if models := shipped_models(path):
        return models
    raise UsageError(
        f"{path} is a folder, and holds no Gradle module that ships a model.",
        "Name a model file, or your app's module.",
    )


def _verify(model: Path, args: argparse.Namespace, outcomes: list[VerifyOutcome]) -> None:
    start = time.perf_counter()
    try:
        outcome = _replay_replies(model, args) or _replay_golden(model, args)
    except (Error, OSError) as error:
        stops = isinstance(error, (UsageError, SetupError, OSError))
        outcomes.append(
            VerifyOutcome(str(model), "error" if stops else "failed", str(error), time.perf_counter() - start)
        )
        if stops:
            raise
        line = f"FAILED {model}\n  " + str(error).replace("\n", "\n  ")
    else:
        outcomes.append(outcome._replace(seconds=time.perf_counter() - start))
        lines = [f"memory: {Memory(outcome.peak_memory)}", outcome.warning and f"warning: {outcome.warning}"]
        line = "\n       ".join([f"ok     {model}: {outcome.message}", *filter(None, lines)])
    if not args.json:
        options.show(line)


def _replay_golden(model: Path, args: argparse.Namespace) -> VerifyOutcome:
    from pyjvm_torch.golden.allowance import allowance_remark
    from pyjvm_torch.golden.file import SOURCES, find
    from pyjvm_torch.golden.replay import verify

    # A golden that names no target is damaged, and `verify` says how.
    target = args.target or target_of(find(model, args.golden))
    watch = MemoryWatch(Target.parse(target), Runtime.parse(args.runtime)) if target else None
    golden = verify(model, args.golden, target=args.target, runtime=args.runtime)
    memory = watch.memory_of(model) if watch else Memory()
    count = len(golden.calls)
    message = ("1 call matches" if count == 1 else f"{count} calls match") + f" {SOURCES[golden.source]}"
    if remark := allowance_remark(golden.calls):
        message += f"; {remark}"
    return VerifyOutcome(
        str(model), "passed", message, 0.0, golden.source, count, args.target or golden.target, *memory
    )


def _replay_replies(model: Path, args: argparse.Namespace) -> VerifyOutcome | None:
    """None for a model that has no replies to replay."""
    from pyjvm_torch.llm.recording import replay
    from pyjvm_torch.llm.replies import recorded_replies, replies_path

    replies = recorded_replies(model, args.golden, Target.parse(args.target) if args.target else None)
    if replies is None:
        return None
    watch = MemoryWatch(replies.target, runtime := Runtime.parse(args.runtime))
    count = replay(replies, runtime)
    memory = watch.memory_of(model)
    message = ("1 reply matches" if count == 1 else f"{count} replies match") + " the recording"
    golden = golden_path(model, args.golden)
    if golden.exists() and golden != replies_path(model, args.golden):
        message += f"; {_replay_golden(model, args).message}"
    return VerifyOutcome(str(model), "passed", message, 0.0, "snapshot", count, str(replies.target), *memory)


def _json(outcomes: list[VerifyOutcome]) -> str:
    passed = all(each.status == "passed" for each in outcomes)
    models = [each._asdict() for each in outcomes]
    return json.dumps({"version": JSON_VERSION, "ok": passed, "models": models}, indent=2)


def _junit(outcomes: list[VerifyOutcome]) -> bytes:
    statuses = [each.status for each in outcomes]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="pyjvm-torch verify",
        tests=str(len(outcomes)),
        failures=str(statuses.count("failed")),
        errors=str(statuses.count("error")),
        time=f"{sum(each.seconds for each in outcomes):.3f}",
    )
    for each in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="verify", name=_xml_text(each.model), time=f"{each.seconds:.3f}"
        )
        message = _xml_text(each.message)
        if each.status == "passed":
            ElementTree.SubElement(case, "system-out").text = message
        else:
            tag = "failure" if each.status == "failed" else "error"
            ElementTree.SubElement(case, tag, message=message.partition("\n")[0]).text = message
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def _xml_text(text: str) -> str:
    """XML cannot hold control characters or the last two code points of a plane, even escaped."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
