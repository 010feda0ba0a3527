"""``pyjvm-torch android``"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyjvm_torch import lint
from pyjvm_torch.android.codegen.app import GRADLE_VERSION, App
from pyjvm_torch.android.codegen.generator import Generator
from pyjvm_torch.android.codegen.llm_replay import DEVICE_FOLDER
from pyjvm_torch.android.codegen.shipped_assets import ShippedAssets
from pyjvm_torch.android.codegen.written import Action, Change, WrittenFiles
from pyjvm_torch.cli.options import add_target, show
from pyjvm_torch.errors import Error, SetupError, UsageError
from pyjvm_torch.llm.replies import Replies, recorded_replies
from pyjvm_torch.modelfile import choose_target, family_of
from pyjvm_torch.targets import DEFAULT_TARGET, Family, Target
from pyjvm_torch.toolchain import cache

_STALE = {
    Action.CREATE: "missing",
    Action.UPDATE: "stale",
    Action.REMOVE: "left over",
    Action.CONFLICT: "stale",
}
_DELETE_THE_TEST = (
    "Delete the test and its golden. If you moved the model, move the golden too and name the model here."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    toggle = argparse.BooleanOptionalAction
    parser.add_argument(
        "models", nargs="*", type=Path, metavar="MODEL", help="a model file that has a .golden file"
    )
    parser.add_argument(
        "--app",
        required=True,
        type=Path,
        metavar="DIR",
        help="an app module, or a new folder for a minimal project",
    )
    add_target(parser, default=None)
    parser.add_argument(
        "--golden",
        type=Path,
        metavar="PATH",
        help="the .golden file or its folder, if it is not beside the model. A Vulkan or QNN model "
        "can use that of the same model's CPU build",
    )
    parser.add_argument(
        "--package", help="the package of the generated classes (default: the app's namespace)"
    )
    parser.add_argument("--kotlin", action=toggle, help="write the tests in Kotlin")
    parser.add_argument("--wrapper", action=toggle, help="write a typed class for each model into src/main")
    parser.add_argument(
        "--suite", action="store_true", help="add pyjvm-torch's own Java tests and their models"
    )
    parser.add_argument(
        "--catalogue",
        type=Path,
        metavar="DIR",
        help="where --suite exports those models (default: the cache)",
    )
    parser.add_argument(
        "--device-folder",
        metavar="DIR",
        help=f"where a language model's test reads its files (default: {DEVICE_FOLDER})",
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if the files are out of date"
    )
    parser.epilog = (
        "The target comes from the app's Gradle files unless you name one. "
        "--target, --package, --kotlin, --wrapper and --device-folder are remembered for later runs."
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.models and not arguments.suite:
        raise UsageError("There is nothing to write tests for.", "Name at least one model, or give --suite.")
    app = App(arguments.app)
    if arguments.check and not app.folder.is_dir():
        raise Error(f"There is no folder at {arguments.app}.", "Check the path after --app.")
    written = WrittenFiles.read(app.folder)
    named = arguments.target or _target_of(app, arguments.models) or written.options.get("target")
    target = Target.parse(str(named or next(map(choose_target, arguments.models), DEFAULT_TARGET)))
    is_new = app.is_new
    if not named and not is_new:
        show(f"note: no single PyTorch release was found in the Gradle files, so the target is {target}.")
    models = {model: recorded_replies(model, arguments.golden, target) for model in arguments.models}
    generator = Generator(app, written, target, arguments.package)
    overrides = _overrides([model for model, replies in models.items() if not replies], generator.shipped)
    _check(models | dict.fromkeys(overrides), target)

    for model, replies in models.items():
        if replies:
            generator.add_language_model(replies, arguments.device_folder, kotlin=arguments.kotlin)
        else:
            generator.add_model(model, arguments.golden, kotlin=arguments.kotlin, wrapper=arguments.wrapper)
    for model in overrides:
        generator.add_model(model, None, kotlin=arguments.kotlin, wrapper=None)
    if arguments.suite:
        generator.add_suite(_catalogue(arguments.catalogue, target))
    outputs = generator.outputs()
    changes = written.compare(outputs, generator.in_use)
    generator.check_variants(changes)
    for note in generator.notes:
        show(f"note: {note}")
    without_model = [
        f"{test} was written for {asset}, which has since been moved or deleted."
        for test, asset in generator.tests_without_model().items()
    ]
    if arguments.check:
        return _report_staleness(changes, without_model, app)
    for problem in without_model:
        show(f"note: {problem} {_DELETE_THE_TEST}")

    written.apply(outputs, changes)
    for action, name in changes:
        if action is not Action.NONE:
            show(f"{action.value}: {app.folder / name}")
    if all(change.action in (Action.NONE, Action.KEEP) for change in changes):
        show(f"{app.folder} is up to date.")
    if not app.is_set_up_for(target):
        show(f"\n{app.build_file or 'The build file of the module'} needs these lines, for {target}:\n")
        show(app.gradle_lines(target))
    if is_new:
        show(f"The project needs Gradle {GRADLE_VERSION} or later. To give it a ./gradlew, run this in it:")
        show(f"gradle wrapper --gradle-version {GRADLE_VERSION}")
    if generator.pushes:
        show("A language model is too large for an APK. Put its files on the device first:")
    for place, file in generator.pushes.items():
        show(shlex.join(["adb", "push", str(file), place]))
    show("To run the tests on a device: gradle connectedAndroidTest")
    _refuse_conflicts(changes)
    return 0


def _target_of(app: App, models: Sequence[Path]) -> Target | None:
    """An app that is moving to ExecuTorch has both libraries, and the models' format decides."""
    executorch, mobile = app.targets()
    formats = {family_of(model) is Family.EXECUTORCH for model in models}
    if executorch and mobile and len(formats) > 1:
        raise UsageError(
            "These models are for two libraries.",
            "Run the command once for those of ExecuTorch, and once for those of PyTorch Mobile.",
        )
    targets = (executorch or mobile) if True in formats else (mobile or executorch)
    return targets[0] if len(targets) == 1 else None


def _overrides(models: Sequence[Path], shipped: ShippedAssets) -> list[Path]:
    """A model's test also runs in a variant that replaces the model, so that file needs a golden too."""
    found = dict.fromkeys(file for model in models for file in shipped.overrides_of(model))
    return [file for file in found if not any(map(file.samefile, models))]


def _check(models: Mapping[Path, Replies | None], target: Target) -> None:
    findings = [
        (model, finding)
        for model, replies in models.items()
        for finding in lint.check_file(model, target, *(replies.bundle[1:] if replies else ()))
    ]
    for model, finding in findings:
        show(f"{model}: {finding}")
    if any(finding.severity == "error" for _, finding in findings):
        raise Error(
            f"Nothing was written, because the check against {target.description} found errors.",
            "Follow the fix of each error above, or name the app's real library with --target.",
        )


def _catalogue(folder: Path | None, target: Target) -> Path:
    from pyjvm_torch.assets import generate

    if target.family is not Family.LITE:
        raise UsageError(
            f"The suite's models are for the lite interpreter, so it cannot run on {target}.",
            "Leave out --suite, or give a target such as lite:2.1.0.",
        )
    folder = folder or cache.root() / "catalogue" / target.release
    try:
        for outcome in generate(folder, target=str(target)):
            if outcome.state == "skipped":
                show(f"note: {outcome.name} was skipped, so its tests will fail. {outcome.reason}")
    except Error as error:
        # The catalogue is written for the newest release, and an older one lacks some of its operators.
        if isinstance(error, SetupError | UsageError) or not target.older_than("2.1.0"):
            raise
        show(f"note: {error.cause}\nThe tests of those assets will fail on {target}.")
    return folder


def _report_staleness(changes: Sequence[Change], without_model: Sequence[str], app: App) -> int:
    stale = [change for change in changes if change.action in _STALE]
    for action, name in stale:
        show(f"{_STALE[action]}: {app.folder / name}")
    _refuse_conflicts(changes)
    if without_model:
        raise Error("\n".join(without_model), _DELETE_THE_TEST)
    if stale:
        raise Error("The output is stale.", "Run this command again without --check.")
    show(f"{app.folder} is up to date.")
    return 0


def _refuse_conflicts(changes: Sequence[Change]) -> None:
    if names := [change.name for change in changes if change.action is Action.CONFLICT]:
        raise Error(
            f"These files are out of date, but were edited or are your own, so they stay as they are: "
            f"{', '.join(names)}.",
            "Move them away and run this again to get new ones.",
        )
