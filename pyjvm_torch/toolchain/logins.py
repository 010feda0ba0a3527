"""Finds the login in the address of a mirror or a proxy, and keeps it out of messages.

People paste a password into an address as it is, with any of ``/ ? # @ ,`` or a space in it. A standard
parser takes such a password for a port or a path, so the login is split off before any parser sees it.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"(?i)(?:[a-z][a-z0-9+.-]*://)?")
_AUTHORITY = re.compile(r"[^/?#]*")
# What can only be a server: a domain, an IP address or localhost. After a login, a name with a port is too.
_KNOWN_HOST = r"(?:(?:[\w-]+\.)+[a-zA-Z][\w-]*|\d+(?:\.\d+){3}|\[[\da-fA-F:.]+\]|localhost)(?::\d+)?"
_SERVER_AFTER_LOGIN = re.compile(rf"@(?=(?:{_KNOWN_HOST}|[\w-]+:\d+)(?:/|$))")
_ADDRESS_IN_TEXT = re.compile(r"(?i)\b[a-z]+://(?:(?!\b[a-z]+://)\S)*")
_TOKEN = re.compile(r"(?i)(/t/|[?&][\w-]*(?:token|key|secret|password|sig)[\w-]*=)[^/&\s]+")
# cmd.exe's `set NAME="value"` keeps the quotes.
_AROUND_AN_ADDRESS = "\"', \t\r\n"
_NEXT_ADDRESS = re.compile(r"(?i)[,\s]+(?=[a-z]+://|file:|(?:central|google)(?:[,\s]|$))")
_VARIABLES_WITH_ADDRESSES = re.compile(r"(?i)PYJVM_TORCH_(MAVEN_MIRROR|CONDA_CHANNEL)|PIP_.*_URL|.*_PROXY")
# Hiding a shorter piece of a password wherever it occurs would make a message unreadable.
_PIECE_OF_A_PASSWORD = re.compile(r"[^/?#@:\[\]\s]{4,}")


class Address(NamedTuple):
    """An address without its login, and that login with its percent signs decoded."""

    url: str
    user: str = ""
    password: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        scheme = _start(_SCHEME, text := text.strip(_AROUND_AN_ADDRESS))
        rest = text[len(scheme) :]
        end = -1 if text.lower().startswith("file:") else _end_of_login(rest)
        user, _, password = rest[: max(end, 0)].partition(":")
        return cls(scheme + rest[end + 1 :], unquote(user), unquote(password))

    @property
    def with_login(self) -> str:
        """The whole address, escaped so that a standard parser reads it as we do."""
        login = ":".join(quote(part, safe="") for part in (self.user, self.password)).rstrip(":")
        scheme = _start(_SCHEME, self.url)
        return f"{scheme}{login}@{self.url[len(scheme) :]}" if login else self.url


def _end_of_login(address: str) -> int:
    """The place of the ``@`` that ends the login, or -1. A path may have one too, as in ``feed@Release``."""
    if before_a_server := list(_SERVER_AFTER_LOGIN.finditer(address)):
        return before_a_server[-1].start()
    authority = _start(_AUTHORITY, address)
    return -1 if re.fullmatch(_KNOWN_HOST, authority) else address.rfind("@")


def _start(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return found[0] if found else ""


def split_addresses(text: str) -> list[str]:
    """The items of a list with commas or spaces between them. Those within a password separate nothing."""
    items = filter(None, _NEXT_ADDRESS.split(text.strip(_AROUND_AN_ADDRESS)))
    return [each for item in items for each in ([item] if "@" in item else item.replace(",", " ").split())]


def hide_passwords(message: object) -> str:
    """The text without the logins and tokens of its addresses.

    A tool that misreads an address quotes parts of it, so the passwords in the environment are hidden too.
    """
    text = _ADDRESS_IN_TEXT.sub(lambda found: _shown(found[0]), str(message))
    for name, value in os.environ.items():
        if _VARIABLES_WITH_ADDRESSES.fullmatch(name):
            for address in map(Address.parse, split_addresses(value)):
                for piece in _PIECE_OF_A_PASSWORD.findall(address.password or address.user):
                    text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(piece)}(?![a-z0-9])", "***", text)
    return text


def _shown(address: str) -> str:
    return _TOKEN.sub(r"\1***", Address.parse(address).url)
