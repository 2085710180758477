"""Finds the launches `kernel<<<blocks, nullptr, stream>>>(arguments)` in C++, which no host compiler reads."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterator

from npu_tools._errors import UserError

# Comments and literals are one token each, so that nothing is found inside them.
_OPAQUE = (
    r"""//.*|/\*[\s\S]*?\*/|\bR"(?P<end>[^(\s]*)\([\s\S]*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'"""
)
_OPENINGS = re.compile(rf"{_OPAQUE}|operator\s*<<|(?P<found><<<)")
_BRACKETS = re.compile(rf"{_OPAQUE}|(?P<found>>>>(?!>)|[()\[\]{{}};])")
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)".*$', re.MULTILINE)
_LAST_NAME = re.compile(r"(?:::\s*)?(?:[A-Za-z_]\w*\s*::\s*)*[A-Za-z_]\w*\s*\Z")
_LONGEST_NAME = 512


@dataclasses.dataclass(frozen=True)
class Launch:
    start: int
    end: int  # just after the arguments' closing bracket
    kernel: str  # with any template arguments
    configuration: str
    arguments: str  # with their brackets


def _malformed(text: str, position: int, file: str) -> UserError:
    line, counted_from = 1, 0
    for marker in _LINE_MARKER.finditer(text, 0, position):
        file, line, counted_from = marker[2], int(marker[1]), marker.end() + 1
    line += text.count("\n", counted_from, position)
    return UserError(f"{file}:{line}: a launch is written as kernel<<<blocks, nullptr, stream>>>(arguments)")


def _start_of_kernel(text: str, end: int) -> int | None:
    end = len(text[:end].rstrip())
    if text[end - 1 : end] == ">":
        depth = 0
        while end > 0:
            end -= 1
            depth += {">": 1, "<": -1}.get(text[end], 0)
            if depth == 0:
                break
    name = _LAST_NAME.search(text, max(0, end - _LONGEST_NAME), end)
    return name.start() if name else None


def _end_of(closing: str, text: str, start: int) -> int | None:
    """Just after the first `closing` that is in no brackets."""
    depth = 0
    for token in _BRACKETS.finditer(text, start):
        found = token["found"]
        if found == closing and depth == 0:
            return token.end()
        depth += (found in ("(", "[", "{")) - (found in (")", "]", "}"))
        if depth < 0 or (found == ";" and depth == 0):
            break
    return None


def _launches(text: str, file: str) -> Iterator[Launch]:
    for opening in _OPENINGS.finditer(text) if "<<<" in text else ():
        if not opening["found"]:
            continue
        start, middle = _start_of_kernel(text, opening.start()), _end_of(">>>", text, opening.end())
        bracket = middle and re.compile(r"(?:\s|^#.*)*\(", re.MULTILINE).match(text, middle)
        end = bracket and _end_of(")", text, bracket.end())
        if start is None or not middle or not end:
            raise _malformed(text, opening.start(), file)
        yield Launch(start, end, text[start : opening.start()], text[opening.end() : middle - 3], text[middle:end])


def _as_a_call(launch: Launch) -> str:
    kernel = " ".join(_LINE_MARKER.sub("", launch.kernel).split())
    name = json.dumps(kernel.partition("<")[0].rpartition(":")[2].strip())
    by_address = f"[](auto npusim_take) -> decltype(npusim_take(&{kernel})) {{ return &{kernel}; }}"
    by_call = f"[](auto... npusim_values) {{ {kernel}(npusim_values...); }}"
    lines = "\n" * launch.kernel.count("\n")
    return f"::npusim::host::chevrons({name}, {by_address}, {by_call},{lines} {launch.configuration}){launch.arguments}"


def rewrite(text: str, file: str) -> str:
    """Makes each launch a call of npusim/chevrons.h. Every line keeps its number."""
    parts, done = [], 0
    for launch in _launches(text, file):
        parts += [text[done : launch.start], _as_a_call(launch)]
        done = launch.end
    return "".join([*parts, text[done:]])
