"""The summary, for a terminal or a log."""

from __future__ import annotations

import os
import shutil
import textwrap
from collections.abc import Iterator
from typing import TextIO

from npu_tools._findings import forecast, source
from npu_tools._findings.causes import Cause, causes
from npu_tools._findings.model import Finding, Run
from npu_tools._findings.verdict import Verdict, counted, listed, relevant, runs_on, verdict

_WIDTH = 100
_LEAST_WIDTH = 40
_MOST_PLACES = 8
_COLOURS = {"error": "1;31", "fail": "1;31", "warning": "1;33", "unknown": "1;33", "notice": "1", "pass": "1;32"}


def printable(text: str) -> str:
    """Users' text stays text: it can neither drive the terminal nor begin a line, as a command of a CI runner would."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


class _Page:
    def __init__(self, width: int, has_colour: bool) -> None:
        self._width, self._has_colour = width, has_colour
        self._sources: dict[str, int] = {}

    def _paint(self, text: str, tone: str) -> str:
        return f"\x1b[{_COLOURS[tone]}m{text}\x1b[0m" if self._has_colour else text

    def _wrap(self, text: str, first: str = "", later: str = "") -> list[str]:
        # A line that begins with "::" is a command of GitHub's, as is "##[" anywhere.
        safe = printable(text).replace(" ::", "\N{NO-BREAK SPACE}::").replace("##[", "## [")
        if safe.startswith("::"):
            safe = f"- {safe}"
        return textwrap.wrap(
            safe,
            self._width,
            initial_indent=first,
            subsequent_indent=later,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _heading(self, cause: Cause) -> Iterator[str]:
        *earlier, last = self._wrap(cause.title)
        count = counted(cause.count, "time")
        yield from (self._paint(line, cause.level) for line in earlier)
        yield self._paint(last, cause.level) + f"  {count}".rjust(self._width - len(last))

    def _place(self, finding: Finding) -> Iterator[str]:
        text = f"at {source.show(finding.location)}" if finding.location else "on a thread that runs no Python"
        if finding.origin and finding.origin != finding.location:
            text += f", in {source.show(finding.origin)}"
        if finding.tests:
            text += f", from {listed(finding.tests, 1)}"
        yield from self._wrap(text, "  ", "    ")

    def _cause(self, cause: Cause) -> Iterator[str]:
        yield from self._heading(cause)
        places = list({(each.location, each.origin): each for each in cause.findings}.values())
        for finding in places[:_MOST_PLACES]:
            yield from self._place(finding)
        if len(places) > _MOST_PLACES:
            yield f"  and at {counted(len(places) - _MOST_PLACES, 'more place')}, which --report lists"
        paragraphs = cause.explanation
        for cited in filter(None, cause.findings[0].source.split("; ")):
            paragraphs[-1] += f" [{self._sources.setdefault(cited, len(self._sources) + 1)}]"
        for paragraph in paragraphs:
            yield from self._wrap(paragraph, "  ", "    ")

    def _baseline(self, run: Run, chip: str) -> Iterator[str]:
        if accepted := [each for each in relevant(run, chip) if each.acceptance]:
            yield f"{counted(len(accepted), 'finding')} accepted, which --report lists."
        if run.stale:
            yield "These entries of the baseline no longer occur, and updating it drops them:"
        for entry in run.stale:
            yield from self._wrap(entry, "  ", "    ")

    def _verdict(self, run: Run, judged: Verdict) -> Iterator[str]:
        if passing := [chip for chip in runs_on(run) if chip != judged.chip]:
            yield f"The {listed(passing, len(passing))} would pass{' too' if judged.answer == 'pass' else ''}."
        head = f"{judged.answer.upper()} on a {judged.chip}:"
        through = f"Judged through {run.client}."
        reason, *others = judged.reasons
        if judged.answer == "pass":  # which has one reason, and then what it does not cover
            yield from (line for each in others for line in self._wrap(f"Note: {each}.", "", "  "))
            others = []
        if others or len(f"{head} {reason}.") > self._width:
            yield from (line for each in (reason, *others) for line in self._wrap(each, "- ", "  "))
            reason = "for the reasons above" if others else "for the reason above"
        if len(f"{head} {reason}. {through}") > self._width:
            yield through
            through = ""
        yield f"{self._paint(head, judged.answer)} {reason}. {through}".rstrip()

    def paragraphs(self, run: Run) -> Iterator[list[str]]:
        judged = verdict(run)
        for cause in causes(run, judged.chip):
            yield list(self._cause(cause))
        yield [line for cited, number in self._sources.items() for line in self._wrap(cited, f"[{number}] ", "    ")]
        yield list(self._baseline(run, judged.chip))
        yield list(forecast.lines(run, lambda place: printable(source.show(place))))
        yield [line for why in run.unwritten for line in self._wrap(f"error: {why}", "", "  ")]
        if run.objection:
            yield [f"The exit status is 1, because {run.objection}."]
        yield list(self._verdict(run, judged))

    def rule(self) -> str:
        return " npu-backend ".center(self._width, "-")


def summary(run: Run, stream: TextIO | None, *, with_rule: bool = True) -> str:
    """`stream` is where it will be shown, which decides the width and the colours."""
    is_terminal = stream is not None and stream.isatty()
    columns = shutil.get_terminal_size((_WIDTH, 0)).columns if is_terminal or os.environ.get("COLUMNS") else _WIDTH
    width = min(max(columns, _LEAST_WIDTH), _WIDTH)
    page = _Page(width, is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")
    text = "\n\n".join("\n".join(lines) for lines in page.paragraphs(run) if lines)
    return f"{page.rule()}\n{text}" if with_rule else text
