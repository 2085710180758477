"""Finds the launches `kernel<<<blocks, nullptr, stream>>>(arguments)` in C++, which no host compiler reads."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable

from npu_tools._errors import UserError

# Comments and literals are one token each, so that nothing is found inside them.
_OPAQUE = (
    r"""//.*|/\*[\s\S]*?\*/|\bR"(?P<end>[^(\s]*)\([\s\S]*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'"""
)
_OPENINGS = re.compile(rf"{_OPAQUE}|operator\s*<<|(?P<found><<<)")
_BRACKETS = re.compile(rf"{_OPAQUE}|(?P<found>>>>(?!>)|[()\[\]{{}};])")
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)".*$', re.MULTILINE)
_LAST_NAME = re.compile(r"(?:::\s*)?(?:[A-Za-z_]\w*\s*::\s*)*[A-Za-z_]\w*\s*\Z")
_START_OF_ARGUMENTS = re.compile(r"(?:\s|\\$|^#.*)*\(", re.MULTILINE)
_END_OF_LINE = re.compile(r"\\?\n")  # with the backslash that continues a macro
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
        if found in ("(", "[", "{"):
            depth += 1
        elif found in (")", "]", "}"):
            depth -= 1
        if depth < 0 or (found == ";" and depth == 0):
            break
    return None


def _openings(text: str) -> list[int]:
    if "<<<" not in text:  # which is much quicker to find out
        return []
    return [match.start() for match in _OPENINGS.finditer(text) if match["found"]]


def _launch_at(opening: int, text: str) -> Launch | None:
    start, middle = _start_of_kernel(text, opening), _end_of(">>>", text, opening + 3)
    if start is None or middle is None:
        return None
    bracket = _START_OF_ARGUMENTS.match(text, middle)
    if bracket is None or (end := _end_of(")", text, bracket.end())) is None:
        return None
    return Launch(start, end, text[start:opening], text[opening + 3 : middle - 3], text[middle:end])


def _replace(text: str, launches: list[Launch], replacement: Callable[[Launch], str]) -> str:
    parts, done = [], 0
    for launch in launches:
        parts += [text[done : launch.start], replacement(launch)]
        done = launch.end
    return "".join([*parts, text[done:]])


def _as_a_call(launch: Launch) -> str:
    kernel = " ".join(_LINE_MARKER.sub("", launch.kernel).split())
    name = json.dumps(kernel.partition("<")[0].rpartition(":")[2].strip())
    by_address = f"[](auto npusim_take) -> decltype(npusim_take(&{kernel})) {{ return &{kernel}; }}"
    by_call = f"[](auto... npusim_values) {{ {kernel}(npusim_values...); }}"
    lines = "\n" * launch.kernel.count("\n")
    return f"::npusim::host::chevrons({name}, {by_address}, {by_call},{lines} {launch.configuration}){launch.arguments}"


def rewrite(text: str, file: str) -> str:
    """Makes each launch a call of npusim/chevrons.h. Every line keeps its number."""
    launches = []
    for opening in _openings(text):
        if (launch := _launch_at(opening, text)) is None:
            raise _malformed(text, opening, file)
        launches.append(launch)
    return _replace(text, launches, _as_a_call)


def remove(text: str) -> str:
    """For a library of kernels, which has no use for its source's launches. Every line keeps its number.

    The text is not preprocessed, so one that is malformed may not count, and is left to the compiler.
    """

    def nothing(launch: Launch) -> str:
        return "(void)0" + "".join(_END_OF_LINE.findall(text, launch.start, launch.end))

    return _replace(text, [launch for opening in _openings(text) if (launch := _launch_at(opening, text))], nothing)
