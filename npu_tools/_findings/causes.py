"""The findings that a person is shown, grouped by cause, worst first."""

from __future__ import annotations

import dataclasses
import os
import re

from npu_tools._findings import verdict
from npu_tools._findings.model import Finding, Kind, Run

_INSTALLED = re.compile(r"^.*/(?:site|dist)-packages/")


@dataclasses.dataclass(frozen=True)
class Cause:
    title: str
    level: str  # "error" if it fails the run, "warning" if it leaves a doubt, or else "notice"
    findings: list[Finding]  # one for each place, the most frequent first

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def explanation(self) -> list[str]:
        """What the title leaves to say, a paragraph each."""
        first = self.findings[0]
        lines = first.reason.splitlines()
        return [shorten(line.strip()) for line in (lines[1:] if first.kind is Kind.BUG else lines)]


LEVELS = ("error", "warning", "notice")


def shorten(text: str) -> str:
    """Makes the paths in it relative to the working directory."""
    here = os.path.join(os.getcwd(), "")
    return text if here == os.sep else re.sub(rf"(?<![^\s(]){re.escape(here)}", "", text)


def show_place(line: str) -> str:
    return shorten(_INSTALLED.sub("", line))


def _describe(run: Run, chip: str, finding: Finding) -> tuple[str, str]:
    """Its level and its title."""
    match finding.kind:
        case Kind.BUG if finding.severity == "error":
            return "error", finding.cause
        case Kind.BUG:
            return "notice", f"warning: {finding.cause}"
        case Kind.REFUSED if verdict.was_caught(run, finding):
            return "warning", f"a {chip} would refuse {finding.subject}, and the program caught that"
        case Kind.REFUSED:
            return "error", f"a {chip} would refuse {finding.subject}"
        case Kind.NOT_SIMULATED:
            return "warning", "not simulated"
        case Kind.MISSING:
            return "warning", f"the alias lacks {finding.subject}"
        case Kind.FALLBACK:
            return "notice", f"{finding.subject} fell back to the CPU"


def shown(run: Run, chip: str) -> list[Finding]:
    """What only other chips refuse is left out."""
    return verdict.refusals(run, chip) + [each for each in run.findings if each.kind is not Kind.REFUSED]


def causes(run: Run, chip: str) -> list[Cause]:
    groups: dict[object, Cause] = {}
    for finding in sorted(shown(run, chip), key=lambda each: (-each.count, each.location, each.origin)):
        level, title = _describe(run, chip, finding)
        groups.setdefault((level, title, finding.cause), Cause(title, level, [])).findings.append(finding)

    def rank(cause: Cause) -> tuple[object, ...]:
        return LEVELS.index(cause.level), list(Kind).index(cause.findings[0].kind), -cause.count, cause.title

    return sorted(groups.values(), key=rank)
