"""What each entry did in each check when the record was last updated, and what counts as worse than that."""

import collections
import dataclasses
from pathlib import Path

from conformance import known

DIRECTORY = Path(__file__).with_name("records")
DOCS = Path(__file__).parents[2] / "docs/operators.md"

# From best to worst.
MARKS = {"P": "passes", "F": "needs the fallback", "R": "is refused by the chip", "D": "differs", "C": "crashes"}
NO_SAMPLES, NOT_RUN = "-", "?"
_MARK_OF = {"pass": "P", "fallback": "F", "refused": "R", "mismatch": "D", "error": "D", "crash": "C"}
_MEANINGS = MARKS | {NO_SAMPLES: "has no samples", NOT_RUN: "was not run"}
_LEGEND = (
    "# `make conformance ARGS=--update` writes this file. An entry has a mark for each check, in the order below.\n"
)
_LEGEND += "# " + ", ".join(f"{mark} {meaning}" for mark, meaning in _MEANINGS.items()) + "\n"


def mark_of(result):
    return NO_SAMPLES if result["status"] == "no samples" else _MARK_OF[result["status"]]


def is_worse(now, before):
    if before == NOT_RUN or now == before:
        return False
    if NO_SAMPLES in (now, before):  # samples that vanish hide whatever they showed
        return now in (NO_SAMPLES, "D", "C")
    return list(MARKS).index(now) > list(MARKS).index(before)


@dataclasses.dataclass
class Record:
    client: str
    chip: str | None = None
    checks: list = dataclasses.field(default_factory=list)
    marks: dict = dataclasses.field(default_factory=dict)  # by (check, entry)

    @property
    def path(self):
        return DIRECTORY / f"{'-'.join(filter(None, [self.client, self.chip]))}.txt"

    @property
    def entries(self):
        return sorted({entry for _, entry in self.marks})

    @classmethod
    def load(cls, client, chip=None):
        record = cls(client, chip)
        if record.path.exists():
            record.checks, *rows = (line.split() for line in record.path.read_text().splitlines() if line[0] != "#")
            for marks, entry in rows:
                record.marks |= {(check, entry): mark for check, mark in zip(record.checks, marks, strict=True)}
        return record

    def save(self):
        rows = [f"{''.join(self.mark(check, entry) for check in self.checks)} {entry}\n" for entry in self.entries]
        self.path.write_text(_LEGEND + " ".join(self.checks) + "\n" + "".join(rows))

    def mark(self, check, entry):
        return self.marks.get((check, entry), NOT_RUN)

    def update(self, checks, results):
        self.checks += [check for check in checks if check not in self.checks]
        self.marks |= {(result["check"], result["entry"]): mark_of(result) for result in results}

    def _change(self, result):
        now, before = mark_of(result), self.mark(result["check"], result["entry"])
        line = f"{result['entry']} [{result['check']}] {_MEANINGS[now]}; on record, it {_MEANINGS[before]}"
        return ". ".join(filter(None, [line, " ".join(result["detail"].split())]))

    def worse(self, results):
        return [self._change(r) for r in results if is_worse(mark_of(r), self.mark(r["check"], r["entry"]))]

    def better(self, results):
        changed = [r for r in results if self.mark(r["check"], r["entry"]) not in (mark_of(r), NOT_RUN)]
        return [self._change(r | {"detail": ""}) for r in changed if not self.worse([r])]

    def unexplained(self, results):
        """Differences with no stated reason, and reasons that no longer hold."""
        lines = []
        for result in results:
            key = (result["check"], result["entry"])
            if mark_of(result) in "DC" and not known.reason(self.client, self.chip, *key):
                lines.append(f"{key[1]} [{key[0]}] differs with no stated reason: {' '.join(result['detail'].split())}")
            elif result["status"] == "pass" and key in known.DIFFERENCES[self.client]:
                lines.append(f"{key[1]} [{key[0]}] passes, but is listed as a difference")
        return lines

    def problems(self, results):
        return self.worse(results) + self.unexplained(results)


def load_all():
    names = sorted((path.stem.split("-", 1) for path in DIRECTORY.glob("*.txt")), key=lambda name: (name[1:], name))
    return [Record.load(*name) for name in names]


def table(records):
    lines = [
        "| Client | Chip | Check | Entries | Pass natively | Need the fallback | Refused | Differ |",
        "|---|---|---|--:|--:|--:|--:|--:|",
    ]
    for record in records:
        for check in record.checks:
            count = collections.Counter(record.mark(check, entry) for entry in record.entries)
            figures = [count["P"], count["F"], count["R"], count["D"] + count["C"]]
            cells = [record.client, record.chip or "none", check, sum(figures), *figures]
            lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def docs_with_table():
    """The text of the docs' page, with the table of the records in place of the one that it has."""
    before, start, rest = DOCS.read_text().partition("| Client |")
    assert start, f"{DOCS} has no conformance table"
    return before + table(load_all()) + rest[rest.index("\n\n") + 1 :]
