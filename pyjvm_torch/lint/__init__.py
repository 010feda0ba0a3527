"""The ``check`` command: what in a model, an app or an APK would stop a release."""

from pyjvm_torch.lint.apk import check_apk, is_package
from pyjvm_torch.lint.app import check_app, shipped_models, target_of, targets_of
from pyjvm_torch.lint.choice import UNKNOWN_TARGET
from pyjvm_torch.lint.models import check_file
from pyjvm_torch.lint.report import CheckReport

__all__ = [
    "UNKNOWN_TARGET",
    "CheckReport",
    "check_apk",
    "check_app",
    "check_file",
    "is_package",
    "shipped_models",
    "target_of",
    "targets_of",
]
