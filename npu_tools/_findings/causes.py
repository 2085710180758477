"""Findings, grouped by cause, worst first."""

from __future__ import annotations

import dataclasses

from npu_tools._findings import source, verdict
from npu_tools._findings.model import Finding, Kind, Run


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
        return [source.shorten(line.strip()) for line in (lines[1:] if first.kind is Kind.BUG else lines)]


LEVELS = ("error", "warning", "notice")


def _describe(run: Run, chip: str, finding: Finding) -> tuple[str, str]:
    """Its level and its title."""
    headline = finding.reason.partition("\n")[0]
    match finding.kind:
        case Kind.BUG if finding.severity == "error":
            return "error", headline
        case Kind.BUG:
            return "notice", f"warning: {headline}"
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
        case Kind.SLOW:
            return "notice", f"slow on a card: {finding.subject}"


def causes(run: Run, chip: str, *, accepted: bool = False) -> list[Cause]:
    """Of the findings that count, or else of those that are accepted."""
    groups: dict[object, Cause] = {}
    chosen = (each for each in verdict.relevant(run, chip) if bool(each.acceptance) == accepted)
    for finding in sorted(chosen, key=lambda each: (-each.count, each.location, each.origin)):
        level, title = _describe(run, chip, finding)
        # A bug's title has the numbers of its first call.
        key = level, finding.cause, None if finding.kind is Kind.BUG else title
        groups.setdefault(key, Cause(title, level, [])).findings.append(finding)

    def rank(cause: Cause) -> tuple[object, ...]:
        return LEVELS.index(cause.level), list(Kind).index(cause.findings[0].kind), -cause.count, cause.title

    return sorted(groups.values(), key=rank)
