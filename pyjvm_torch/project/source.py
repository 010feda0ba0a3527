"""What one Java or Kotlin file declares and mentions, read without compiling it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import tree_sitter_java
import tree_sitter_kotlin
from tree_sitter import Language, Node, Parser

from pyjvm_torch.errors import UsageError

SUFFIXES = (".java", ".kt")

_TYPE_KEYWORDS = {"class", "interface", "@interface", "enum", "record", "object", "typealias"}
_WORD = re.compile(r"`[^`\n]+`|(?:[^\W\d]|\$)[\w$]*")
_ROUGH_TOKEN = re.compile(
    rf"""(?x) (//.* | /\*(?:/\*[\s\S]*?\*/|[\s\S])*?(?:\*/|\Z) | '\\?.')
    | ("{{3}}[\s\S]*?"{{3}} | "(?:\\.|[^"\\\n])*")
    | {_WORD.pattern} | :: | \?\. | \S"""
)
_ACCESSOR = re.compile(
    r"\s*(?:(?:private|protected|internal|public|inline|@[\w.:]+(?:\(.*?\))?)\s+)*[gs]et\b"
)
_FIRST_PACKAGE_LINE = re.compile(r"^package .*\n", re.MULTILINE)


class Token(NamedTuple):
    text: str
    is_name: bool
    # How many braces and parentheses are open around it.
    depth: int
    line: int
    # Where it ends, in bytes.
    end: int


class Mention(NamedTuple):
    """A name with those that follow it after dots, such as ``org.pytorch.Module.load``."""

    parts: tuple[str, ...]
    tokens: list[Token]
    # The tokens on either side.
    before: str
    after: str


class Source:
    """Declarations are read from the tree's leaves, which stay right where the Kotlin grammar goes wrong."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_kotlin = path.suffix == ".kt"
        try:
            self.text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            self.text = "\0"
        if "\0" in self.text:
            raise UsageError(f"{path} is not UTF-8, which Android builds expect.", "Save it as UTF-8.")

    @cached_property
    def root(self) -> Node:
        root = _parser(self.is_kotlin).parse(self.text.encode()).root_node
        if self.is_kotlin and root.has_error:
            return _parser(True).parse(_with_line_ends(self.text).encode()).root_node
        return root

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        nodes = defaultdict(list)
        for node in descendants(self.root):
            nodes[node.type].append(node)
        return nodes

    def nodes(self, *types: str) -> list[Node]:
        return [node for each in types for node in self._by_type.get(each, ())]

    @property
    def is_parsed(self) -> bool:
        """The Kotlin grammar gives up on about one valid file in a hundred, and then drops text."""
        return not self.nodes("ERROR")

    @cached_property
    def tokens(self) -> list[Token]:
        """The code without comments and literals, but with the expressions in Kotlin's string templates."""
        return list(_tokens(_leaves(self.root) if self.is_parsed else _words(self.text)))

    @cached_property
    def mentioned(self) -> list[Mention]:
        return list(_mentions(self.tokens))

    @cached_property
    def chains(self) -> set[tuple[str, ...]]:
        return {mention.parts for mention in self.mentioned}

    def mentions(self, *prefixes: str) -> bool:
        starts = tuple(f"{prefix}." for prefix in prefixes)
        return any(f"{'.'.join(chain)}.".startswith(starts) for chain in self.chains)

    @cached_property
    def package(self) -> str:
        # Most of an app's files are never reached, so only their first lines are parsed.
        line = _FIRST_PACKAGE_LINE.search(self.text)
        head = _parser(self.is_kotlin).parse(self.text[: line.end() if line else 0].encode()).root_node
        is_enough = not head.has_error and any(node.type.startswith("package") for node in head.children)
        mentioned = _mentions(list(_tokens(_leaves(head)))) if is_enough else self.mentioned
        return next((".".join(each.parts) for each in mentioned if each.before == "package"), "")

    def qualify(self, name: str) -> str:
        return f"{self.package}.{name}" if self.package else name

    @cached_property
    def _imports(self) -> list[tuple[str, str]]:
        """Each local name, or a star, with what it stands for."""
        found = []
        for node in self.nodes("import_declaration", "import"):
            tokens = [
                token.text for token in _tokens(_leaves(node)) if token.text not in (".", ";", "static")
            ][1:]
            if tokens:
                whole = tokens[:-2] if tokens[-2:-1] == ["as"] else [each for each in tokens if each != "*"]
                found.append((tokens[-1], ".".join(whole)))
        return found

    @cached_property
    def imported_names(self) -> dict[str, str]:
        return {name: whole for name, whole in self._imports if name != "*"}

    @cached_property
    def open_packages(self) -> list[str]:
        """The packages and classes whose names need no qualifier here."""
        return [self.package, *(whole for name, whole in self._imports if name == "*")]

    def meanings(self, parts: tuple[str, ...]) -> list[str]:
        """The qualified names that a mention may stand for, given the imports."""
        if parts[0] in self.imported_names:
            return [".".join([self.imported_names[parts[0]], *parts[1:]])]
        packages = [self.package] if parts[0] in self.declared_types else self.open_packages
        return [".".join(filter(None, [package, *parts])) for package in dict.fromkeys(["", *packages])]

    def with_import(self, name: str) -> str:
        """The text of a Java file that has imports, with one more. Every line keeps its number."""
        content, start = self.text.encode(), self.nodes("import_declaration")[0].start_byte
        return f"{content[:start].decode()}import {name}; {content[start:].decode()}"

    @cached_property
    def _top_level(self) -> list[Token]:
        return [token for token in self.tokens if token.depth == 0]

    @cached_property
    def declared_types(self) -> list[str]:
        texts = ["", *(token.text for token in self._top_level)]
        return [
            name.text
            for before, (keyword, name) in zip(texts, pairwise(self._top_level), strict=False)
            if keyword.text in _TYPE_KEYWORDS and before not in (".", "::")
            if name.is_name and name.text != "class"
        ]

    @cached_property
    def types(self) -> list[str]:
        """The top-level classes, with the one that Kotlin makes for a file's functions."""
        if not self.is_kotlin:
            return self.declared_types
        stem = re.sub(r"\W", "_", self.path.stem)
        names = [
            text_of(node).partition('"')[2].partition('"')[0]
            for node in self.nodes("file_annotation")
            if "JvmName" in text_of(node)
        ]
        return [*self.declared_types, *(names or [f"{stem[:1].upper()}{stem[1:]}Kt"])]

    @cached_property
    def members(self) -> set[str]:
        """Kotlin's top-level functions and properties that other files can see."""
        found, tokens = set(), self._top_level if self.is_kotlin else []
        for start in (number for number, token in enumerate(tokens) if token.text in ("fun", "val", "var")):
            line = tokens[start].line
            modifiers = [each.text for each in tokens[max(0, start - 4) : start] if each.line == line]
            if "private" not in modifiers:
                found.add(_declared_name(tokens[start + 1 : start + 200]))
        return found - {"", "interface"}

    @cached_property
    def has_operators(self) -> bool:
        """Whether Kotlin can use one of this file's functions without naming it, as in ``a + b``."""
        return bool(self.members) and any(token.text == "operator" for token in self._top_level)

    @cached_property
    def own_variables(self) -> set[str]:
        """Names that stand for this file's own variables, and are never called or selected."""
        declared = {each.parts[0] for each in self.mentioned if each.before in ("val", "var")}
        for each in self.mentioned:
            declared -= {*each.parts[0 if each.before in (".", "?.", "::") else 1 :]}
            declared -= {each.parts[-1]} if each.after in ("(", "<", "{") else set()
        return declared

    @cached_property
    def bases(self) -> set[str]:
        """Names that could make this file's classes tests: supertypes, annotations, and aliased types."""
        names, is_header = set(), False
        for previous, token in pairwise(self.tokens):
            is_header = previous.text in _TYPE_KEYWORDS or (is_header and token.text != "{")
            if is_header and token.is_name:
                names.add(token.text)
        names |= {each.parts[-1] for each in self.mentioned if each.before == "@"}
        return {self.imported_names.get(name, name).rpartition(".")[2] for name in names}

    @property
    def uses_android(self) -> bool:
        return self.mentions("android", "androidx.test", "androidx.annotation", "org.robolectric")

    def line_of(self, name: str) -> int:
        """Where a method or class of this name is declared, counting from 1."""
        declared = (
            each for keyword, each in pairwise(self.tokens) if keyword.text in ("void", "fun", "class")
        )
        return next((each.line for each in declared if each.text == name), 1)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def descendants(root: Node) -> Iterator[Node]:
    """In the order of the text, and without recursion, since an expression can be very deep."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children[::-1]


@cache
def _parser(is_kotlin: bool) -> Parser:
    return Parser(Language((tree_sitter_kotlin if is_kotlin else tree_sitter_java).language()))


def _with_line_ends(kotlin: str) -> str:
    """Kotlin that means the same, with the line ends that the grammar needs and the language does not.

    It needs one before an accessor, as in ``var x = 0; private set``, and before the brace that closes a
    class. It takes a carriage return for one, and that changes neither an offset nor a line's number.
    """
    letters = list(kotlin)
    for match in _ROUGH_TOKEN.finditer(kotlin):
        if match[0] == ";" and _ACCESSOR.match(kotlin, match.end()):
            letters[match.start()] = "\r"
        elif match[0] == "}" and letters[match.start() - 1] in " \t":
            letters[match.start() - 1] = "\r"
    return "".join(letters)


def _leaves(root: Node) -> Iterator[tuple[str, int, int]]:
    """The text, line and end of each."""
    previous = ""
    for node in (each for each in descendants(root) if not each.child_count and not each.is_missing):
        text = text_of(node)
        if node.type == "string_content":
            # The grammar leaves the name in "$name" as text.
            yield from (
                (name, line_of(node), node.end_byte) for name in re.findall(r"^\w+", text) if previous == "$"
            )
        elif not node.type.endswith(("comment", "_fragment", "character_literal", "escape_sequence")):
            yield text, line_of(node), node.end_byte
        previous = text


def _words(text: str) -> Iterator[tuple[str, int, int]]:
    """The same for a file with no sound tree. Each word in a string with a template counts as code."""
    line, position, end = 1, 0, 0
    for match in _ROUGH_TOKEN.finditer(text):
        passed, position = text[position : match.end()], match.end()
        line, end = line + passed.count("\n"), end + len(passed.encode())
        words = re.findall(r"\w+|\.", match[0].partition("$")[2]) if match[2] else [match[0]]
        yield from ((word, line, end) for word in words if not match[1])


def _tokens(words: Iterator[tuple[str, int, int]]) -> Iterator[Token]:
    depth = 0
    for word, line, end in words:
        depth = max(0, depth - (word in ("}", ")")))
        yield Token(word.strip("`"), bool(_WORD.fullmatch(word)), depth, line, end)
        depth += word in ("{", "${", "(")


def _mentions(tokens: list[Token]) -> Iterator[Mention]:
    texts, end = [*(token.text for token in tokens), ""], 0
    for start, token in enumerate(tokens):
        if token.is_name and start >= end:
            end = start + 1
            while end + 1 < len(tokens) and texts[end] in (".", "::") and tokens[end + 1].is_name:
                end += 2
            yield Mention(tuple(texts[start:end:2]), tokens[start:end:2], texts[start - 1], texts[end])


def _declared_name(tokens: list[Token]) -> str:
    """The name that follows ``fun`` or ``val``, after any type parameters and receiver."""
    name, open_angles = "", 0
    for token in tokens:
        open_angles += (token.text == "<") - (token.text == ">")
        if open_angles or token.text in (">", "?"):
            continue
        if name and token.text != ".":
            break
        name = token.text if token.is_name else ""
    return name
