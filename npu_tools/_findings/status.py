"""The exit status is the program's, but some things turn a 0 into 1."""

from __future__ import annotations

from npu_tools._findings import verdict
from npu_tools._findings.model import Kind, Run
from npu_tools._settings import Settings


def _meets(run: Run, bar: str) -> bool:
    judged = verdict.verdict(run)
    if bar == "unknown":
        return judged.answer != "pass"
    if bar == Kind.REFUSED.value:
        return bool(verdict.refusals(run, judged.chip))
    return bool(run.of_kind(Kind(bar)))


def objection(run: Run, settings: Settings) -> str | None:
    """Why the status is 1 although the program's is 0, if it is."""
    if run.ending.status != 0:
        return None
    judged = verdict.verdict(run)
    if verdict.errors(run):
        return "a bug was found"
    if run.unwritten:
        return "an output could not be written"
    if run.is_a_suite and judged.answer == "fail":
        return "the verdict is fail"
    if settings.keep_going and settings.chip and not all(each.raised for each in verdict.refusals(run, judged.chip)):
        return "a refusal was let through"
    return next((f"it is to fail on '{bar}'" for bar in settings.fail_on if _meets(run, bar)), None)
