"""Would the program run on that chip? A run passes only on evidence, and says so when it does not know."""

from __future__ import annotations

import dataclasses
import signal
from collections.abc import Iterator, Sequence
from typing import Literal

from npu_tools._findings.model import Ending, Finding, Kind, Run
from npu_tools._simulator import chips

# The name under which launches are counted, and that under which the profiles speak of them.
_ASCEND_C = "Ascend C kernel"
_PROFILED_AS = {_ASCEND_C: "rtKernelLaunch"}


@dataclasses.dataclass(frozen=True)
class Verdict:
    answer: Literal["pass", "fail", "unknown"]
    chip: str
    reasons: list[str]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int) -> str:
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _calls(findings: list[Finding]) -> str:
    return counted(sum(finding.count for finding in findings), "call")


def relevant(run: Run, chip: str) -> list[Finding]:
    """All but what only other chips refuse. A refusal that was raised counts for any: its process went no further."""
    return [each for each in run.findings if each.kind is not Kind.REFUSED or chip in each.chips or each.raised]


def refusals(run: Run, chip: str) -> list[Finding]:
    return [each for each in relevant(run, chip) if each.kind is Kind.REFUSED and not each.acceptance]


def errors(run: Run) -> list[Finding]:
    return [bug for bug in run.of_kind(Kind.BUG) if bug.severity == "error"]


def was_caught(run: Run, refusal: Finding) -> bool:
    return refusal.raised and not refusal.is_fatal and not run.works_around_refusals


def _failures(run: Run, chip: str) -> Iterator[str]:
    if refused := [each for each in refusals(run, chip) if not was_caught(run, each)]:
        yield f"a {chip} would refuse {_calls(refused)}"
    if bugs := errors(run):
        yield f"the checks found {counted(len(bugs), 'bug')}"
    if any(failure.is_out_of_memory for failure in run.failures):
        yield "the device ran out of memory" + (f", and {run.crowding}" if run.crowding else "")


def _doubts_about_the_ending(run: Run) -> Iterator[str]:
    ending = run.ending
    if ending.status is None:
        yield "the run had not ended when this was written"
    elif ending.status < 0:
        yield f"the program was ended by signal {-ending.status} ({signal.strsignal(-ending.status)})"
    elif failed_tests := {failure.test for failure in run.failures if failure.ended_the_test}:
        yield f"{counted(len(failed_tests), 'test')} failed"
    elif ending.status > 0:
        yield f"the program failed, with status {ending.status}"
    elif run.failures:
        yield f"a process of the program failed, with {run.failures[0].error}"
    elif ending.was_interrupted:
        yield "the program was interrupted"
    if ending.leftovers:
        yield f"the program left {ending.leftovers} of its processes running, and the run ended them"


def _doubts(run: Run, chip: str) -> Iterator[str]:
    yield from _doubts_about_the_ending(run)
    if caught := refusals(run, chip):
        yield f"the program caught the refusal of {_calls(caught)}, and went on"
    if run.of_kind(Kind.NOT_SIMULATED):
        yield "the program needed something that is not simulated"
    if missing := {finding.subject for finding in run.of_kind(Kind.MISSING)}:
        yield f"the program asked for {counted(len(missing), 'name')} of torch_npu that the alias lacks"
    if any(device.fits is False for device in run.memory):
        yield "the device ran out of memory, and the program went on"
    if run.lost_records:
        yield "a process could not hand in all that it found"
    if not run.calls and run.ending == Ending():
        yield "nothing ran on the npu"
    profile = chips.profiles()[chip]
    if uncovered := sorted(name for name in run.calls if not profile.covers(_PROFILED_AS.get(name, name))):
        yield f"too little is known of the {chip}: no source covers {listed(uncovered, 3)}"


def verdict(run: Run, chip: str | None = None) -> Verdict:
    """For the chip that the run named, or else the default one, unless another is given."""
    chip = chip or run.chip or chips.DEFAULT
    if failures := list(_failures(run, chip)):
        return Verdict("fail", chip, failures)
    if doubts := list(_doubts(run, chip)):
        return Verdict("unknown", chip, doubts)
    reasons = [f"no known limit of the {chip} was hit in {counted(run.calls.total(), 'call')}"]
    if accepted := [each for each in relevant(run, chip) if each.acceptance]:
        reasons[0] += f", apart from {counted(len(accepted), 'accepted finding')}"
    if _ASCEND_C in run.calls:
        reasons.append(
            "this does not cover the vendor's compiler, which may refuse a dtype or a call of an Ascend C kernel, nor "
            "races between a kernel's blocks"
        )
    return Verdict("pass", chip, reasons)


def runs_on(run: Run) -> list[str]:
    """With a chip named, only that one was judged."""
    judged = [run.chip] if run.chip else chips.profiles()
    return [chip for chip in judged if verdict(run, chip).answer == "pass"]
