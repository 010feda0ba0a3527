"""Chooses the target for a model from the app that it is written into."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from pyjvm_torch.errors import UsageError
from pyjvm_torch.findings import listing
from pyjvm_torch.project.shipping import shipment_of
from pyjvm_torch.targets import DEFAULT_TARGET, Family, Target


class AppTargets(NamedTuple):
    """The libraries that would load a file, in the app that would ship it."""

    build_file: Path
    # One for each release that a variant ships, the oldest first.
    targets: list[Target]
    # Why those only stand in for what the app ships, or why there are none; empty if they are certain.
    doubt: str

    def preferred(self, setting: str = DEFAULT_TARGET) -> str:
        """The oldest of the targets, since a newer release loads what an older one does.

        It is ``setting`` if there are none, or if they are in doubt and it names a release of that library.
        """
        if not self.targets:
            return setting
        oldest = self.targets[0]
        is_settled = setting != DEFAULT_TARGET and Target.parse(setting).family is oldest.family
        return setting if self.doubt and is_settled else str(oldest)

    def note_on(self, checked: Target) -> str | None:
        """What a report must say if the file was not checked for all that the app ships."""
        if self.doubt:
            return (
                f"{self.doubt.rstrip('.')}. The file was checked for {checked}, which the app may not have."
            )
        if others := [each for each in self.targets if each != checked]:
            shipped = listing(map(str, others))
            return f"{self.build_file} ships {shipped}, and the file was checked only for {checked}."
        return None


def app_targets(model: Path, for_executorch: bool) -> AppTargets | None:
    """None unless a Gradle module would ship a file at this path."""
    shipment = shipment_of(model)
    if not (shipment and os.path.isfile(build_file := shipment.module.build_file)):  # noqa: PTH113
        return None
    try:
        chosen = [
            each for each in shipment.targets() if (each.target.family is Family.EXECUTORCH) == for_executorch
        ]
    except UsageError as error:
        return AppTargets(build_file, [], str(error))
    if not chosen:
        library = "ExecuTorch" if for_executorch else "PyTorch Mobile"
        return AppTargets(build_file, [], f"{build_file} names no library of {library}")
    # A stand-in has a version, such as that of a snapshot, which is no target's.
    targets = [
        Target.of(each.target.family, each.target.release, each.target.flavour) if each.doubt else each.target
        for each in chosen
    ]
    targets.sort(key=lambda each: each.family.releases.index(each.release))
    return AppTargets(build_file, targets, next((each.doubt for each in chosen if each.doubt), ""))


def preferred_target(model: Path, for_executorch: bool, setting: str = DEFAULT_TARGET) -> str:
    """The target of the app that would ship the file, or else ``setting``, such as pytest's."""
    app = app_targets(model, for_executorch)
    return app.preferred(setting) if app else setting
