"""Reads model files without running them, and judges them against an Android release."""

from pyjvm_torch.ptl.admission import admit
from pyjvm_torch.ptl.findings import Finding, Refusal
from pyjvm_torch.ptl.java_text import java_string
from pyjvm_torch.ptl.model import Method, Model, Parameter
from pyjvm_torch.ptl.reader import read_model
from pyjvm_torch.ptl.rules import check_model, oldest_target
from pyjvm_torch.ptl.script_types import ScriptType, parse_type
from pyjvm_torch.ptl.targets import DEFAULT_TARGET, RELEASES, Target

__all__ = [
    "DEFAULT_TARGET",
    "RELEASES",
    "Finding",
    "Method",
    "Model",
    "Parameter",
    "Refusal",
    "ScriptType",
    "Target",
    "admit",
    "check_model",
    "java_string",
    "oldest_target",
    "parse_type",
    "read_model",
]
