"""Finds the kernels in a preprocessed source."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator

# What `__global__` is replaced by, for this search.
MARK = "npusim_global"
# How a source is preprocessed for it. kernel_operator.h is left out, since it takes time and would hide the marks.
SEARCH_OPTIONS = (
    *("-E", "-w", f"-D__global__={MARK}"),
    *("-DNPUSIM_KERNEL_OPERATOR_H", "-D__CCE_AICORE__=220", "-D__NPU_ARCH__=2201"),
)

_LINE_MARKER = re.compile(r'# (\d+) "((?:[^"\\]|\\.)*)"((?: \d)*)')
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d[\w.']*|[\w:]+|\S""")
_OPENING, _CLOSING = "([{<", ")]}>"
_LAST_WORDS_OF_TYPES = ("char", "short", "int", "long", "double", "const")


@dataclasses.dataclass(frozen=True)
class Signature:
    name: str
    qualified_name: str
    file: str
    line: int
    parameters: list[str]
    types: list[str]  # those of the parameters, with a space between words
    is_template: bool


@dataclasses.dataclass(frozen=True)
class _Token:
    text: str
    file: str
    line: int


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], name)


def _own_lines(text: str) -> Iterator[tuple[str, int, str]]:
    """Those that are not a system header's."""
    file, number, is_own = "", 0, True
    for line in text.split("\n"):
        if marker := _LINE_MARKER.fullmatch(line):
            file, number, is_own = _unescaped(marker[2]), int(marker[1]), "3" not in marker[3]
            continue
        if is_own:
            yield file, number, line
        number += 1


def files_in(text: str) -> list[str]:
    """The source and the headers that it has included, apart from the system's."""
    names = (_unescaped(marker[2]) for marker in _LINE_MARKER.finditer(text) if "3" not in marker[3])
    return [name for name in dict.fromkeys(names) if os.path.isfile(name)]


def constants_in(text: str) -> list[str]:
    """The names in capitals that it declares outside any braces, and never qualifies."""
    own = "\n".join(line for _, _, line in _own_lines(text))
    outermost, depth = [], 0
    for word in _TOKEN.findall(own):
        depth += (word == "{") - (word == "}")
        if depth == 0:
            outermost.append(word)
    names = re.findall(r"\bconst(?:expr)? (?:[\w:]+ )+([A-Z][A-Z\d_]+) =", " ".join(outermost))
    return [name for name in dict.fromkeys(names) if f"::{name}" not in own]


def _split(words: list[str], start: int) -> tuple[list[list[str]], int]:
    """The parameters in the parentheses that open at `start`, and where they close."""
    parameters: list[list[str]] = [[]]
    depth = 0
    for at in range(start + 1, len(words)):
        if words[at] == ")" and depth <= 0:
            return [each for each in parameters if each not in ([], ["void"])], at
        if words[at] == "," and depth == 0:
            parameters.append([])
            continue
        depth += (words[at] in _OPENING) - (words[at] in _CLOSING)
        parameters[-1].append(words[at])
    return [], len(words)


def _type_and_name(parameter: list[str], position: int) -> tuple[str, str]:
    """An array is a pointer."""
    without_default = " ".join(parameter).partition("=")[0]
    declarator, bracket, _ = without_default.partition("[")
    words, name = declarator.split(), f"argument {position}"
    has_a_type_before = set(words[:-1]) - {"const", "volatile", "struct"}
    if has_a_type_before and words[-1].isidentifier() and words[-1] not in _LAST_WORDS_OF_TYPES:
        name = words.pop()
    return " ".join([*words, "*"] if bracket else words), name


def _definition(tokens: list[_Token], words: list[str], start: int, mark: int, scope: list[str]) -> Signature | None:
    """`start` is where the declaration begins."""
    result = next((at for at in range(start, len(words) - 2) if words[at] == "void"), len(words))
    opening = max(result, mark) + 1
    while opening < len(words):
        if words[opening] == "(" and not words[opening - 1].startswith("__"):
            break
        if words[opening] == "(":  # of an attribute
            opening = _split(words, opening)[1]
        opening += 1
    parameters, closing = _split(words, opening)
    ending = next((word for word in words[closing:] if word in ("{", ";")), ";")
    if ending == ";" or not re.fullmatch(r"[\w:]+", words[opening - 1]):
        return None
    name = tokens[opening - 1]
    declared = [_type_and_name(each, position) for position, each in enumerate(parameters, 1)]
    return Signature(
        name=name.text.rpartition(":")[2],
        qualified_name="::".join([*filter(None, scope), name.text]),
        file=name.file,
        line=name.line,
        parameters=[parameter for _, parameter in declared],
        types=[type_ for type_, _ in declared],
        is_template="template" in words[start:opening],
    )


def kernels_in(text: str) -> list[Signature]:
    tokens = [
        _Token(word, file, number)
        for file, number, line in _own_lines(text)
        if not line.startswith("#")
        for word in _TOKEN.findall(line)
    ]
    words = [token.text for token in tokens]
    found = []
    scope: list[str] = []  # for each open brace, the name of its namespace, if it has one
    start = 0
    for at, word in enumerate(words):
        if word == MARK and (signature := _definition(tokens, words, start, at, scope)):
            found.append(signature)
        elif word == "{":
            scope.append(words[at - 1] if words[at - 2 : at - 1] == ["namespace"] else "")
        elif word == "}":
            del scope[-1:]
        if word in ("{", "}", ";"):
            start = at + 1
    return found
