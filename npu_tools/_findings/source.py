"""The places that findings name, such as "train.py:12", and the source that is there."""

from __future__ import annotations

import linecache
import os
import re

_INSTALLED = re.compile(r"^.*/(?:site|dist)-packages/", re.DOTALL)


def split(place: str) -> tuple[str, int]:
    """The file and the line, or "" and 0. A node of a backward pass may say where its forward pass was."""
    match = re.fullmatch(r"(?:\w+ \(forward at )?(.*):([0-9]+)\)?", place, re.DOTALL)
    return (match[1], int(match[2])) if match else ("", 0)


def code_at(place: str) -> str:
    file, line = split(place)
    return linecache.getline(file, line).strip() if os.path.isfile(file) else ""


def around(place: str, reach: int) -> list[tuple[int, str]]:
    """The lines near it, with their numbers."""
    file, line = split(place)
    lines = linecache.getlines(file) if os.path.isfile(file) else []
    near = range(max(line - reach, 1), min(line + reach, len(lines)) + 1)
    return [(number, lines[number - 1].rstrip()) for number in near]


def within_site_packages(path: str) -> str:
    return _INSTALLED.sub("", path)


def shorten(text: str) -> str:
    """Makes the paths in it relative to the working directory."""
    try:
        here = os.path.join(os.getcwd(), "")
    except FileNotFoundError:  # the program has removed it
        return text
    return text if here == os.sep else re.sub(rf"(?<![^\s(]){re.escape(here)}", "", text)


def show(place: str) -> str:
    return shorten(within_site_packages(place))
