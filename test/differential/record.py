"""The differences between the clients when the record was last updated."""

from pathlib import Path

from differential import known
from differential.sweep import MARKS

PATH = Path(__file__).with_name("record.txt")
_LEGEND = (
    "# `make differential ARGS=--update` writes this file. A line has a mark, a group of calls, and its variants.\n"
)
_LEGEND += "".join(f"# {mark} {meaning}\n" for mark, meaning in MARKS.items())


def load():
    rows = (line.split() for line in PATH.read_text().splitlines() if line[0] != "#")
    return {(group, mark): set(variants) for mark, group, *variants in rows}


def save(differences):
    rows = sorted(f"{mark} {group} {' '.join(sorted(variants))}\n" for (group, mark), variants in differences.items())
    PATH.write_text(_LEGEND + "".join(rows))


def only_in(some, others):
    rest = {key: variants - others.get(key, set()) for key, variants in some.items()}
    return [f"{group} [{', '.join(sorted(left))}]: {MARKS[mark]}" for (group, mark), left in rest.items() if left]


def unexplained(differences):
    return [f"{group}: {MARKS[mark]}" for group, mark in differences if not known.reason(group, mark)]
