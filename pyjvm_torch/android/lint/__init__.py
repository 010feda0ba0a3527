"""Reads an app's Gradle files and sources: which AAR it ships, and what would break on the phone."""

from pyjvm_torch.android.lint.app import UNKNOWN_TARGET, Report, check_app, target_of

__all__ = ["UNKNOWN_TARGET", "Report", "check_app", "target_of"]
