"""Templates, and names made from users' text."""

from __future__ import annotations

import re
import string
import unicodedata
from pathlib import Path

from pyjvm_torch.errors import UsageError
from pyjvm_torch.javagen import java_string
from pyjvm_torch.javagen.java_types import Names
from pyjvm_torch.targets import Family, Target

DEFAULT_PACKAGE = "com.example.models"

_TEMPLATES = Path(__file__).with_name("templates")
_KOTLIN_ONLY_KEYWORDS = {"as", "fun", "in", "is", "object", "typealias", "typeof", "val", "var", "when"}


def fill(template: str, /, **values: str) -> str:
    return string.Template((_TEMPLATES / f"{template}.tmpl").read_text(encoding="utf-8")).substitute(values)


def loader_class(target: Target) -> str:
    return "LiteModuleLoader" if target.family is Family.LITE else "Module"


def api_package(target: Target) -> str:
    return "org.pytorch.executorch" if target.family is Family.EXECUTORCH else "org.pytorch"


def class_name_for(model: Path) -> str:
    name = pascal_case(model.stem)
    return name if name[:1].isalpha() else f"Model{name}"


def pascal_case(text: str) -> str:
    """The ASCII letters and digits of ``text``, each word capitalised. May be empty."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", plain))


def camel_case(text: str, otherwise: str) -> str:
    name = pascal_case(text) or otherwise
    return name[0].lower() + name[1:]


def kotlin_string(text: str) -> str:
    return java_string(text).replace("$", r"\$")


def kotlin_package(package: str) -> str:
    return ".".join(f"`{part}`" if part in _KOTLIN_ONLY_KEYWORDS else part for part in package.split("."))


def checked_package(package: str) -> str:
    if not all(part == "module" or Names().new(part) == part for part in package.split(".")):
        raise UsageError(
            f"{package!r} is not a Java package.", "Name one with --package, such as com.example.app."
        )
    return package
