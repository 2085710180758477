"""The summary at the end of a run: fallbacks, missing names, refused calls, and the chips that the program runs on."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import sys

from npu_tools import _ledger, _not_simulated, _report
from npu_tools._dry import forecast
from npu_tools._report import Report
from npu_tools._tally import Tally

NOTHING_RAN = "warning: nothing ran on the npu, so this run says nothing about a card"

_tally: Tally | None = None
_has_reported = False


def _say(line: str) -> None:
    print(line if line.startswith(" ") else f"npu-backend: {line}", file=sys.stderr)


def _show(report: Report) -> None:
    if report.fallbacks:
        _say("\n  ".join(["ops that fell back to the CPU:", *report.fallback_lines()]))
    for line in [*report.missing_lines(), *report.refusal_lines()]:
        _say(line)
    if report.used_npu:
        _say(report.verdict())
    for line in forecast.lines(report.dry, report.memory) if report.dry else ():
        _say(line)


def _write(report: Report) -> None:
    if path := os.environ.get("_NPU_BACKEND_REPORT"):
        try:
            _report.add_to_file(path, report)
        except (OSError, ValueError, TypeError) as error:
            _say(f"cannot add to the report {path}: {error}")


def hand_in(fallbacks: bool = True) -> None:
    """Ends this process's tally. A process that outlives the collector prints a summary of its own."""
    global _has_reported
    if _tally is None or _has_reported:
        return
    _has_reported = True
    report = _tally.finish()
    if not fallbacks:
        report.fallbacks = {}
    if not _ledger.append(process=os.getpid(), report=dataclasses.asdict(report)):
        _show(report)
        _write(report)


def _at_exit(client: str) -> None:
    if client == "torch_npu" and (line := _not_simulated.explain(getattr(sys, "last_value", None))):
        _say(line)
    hand_in()


def _expect_a_report(tally: Tally) -> None:
    from multiprocessing import util

    # The children that multiprocessing forks run these finalisers, and no atexit functions.
    if not tally.is_a_copy():
        _ledger.append(process=os.getpid())
        util.Finalize(None, hand_in, exitpriority=0)


def watch(client: str) -> None:
    """Starts this process's tally. The client has been imported, so it will shut down after the tally ends."""
    from multiprocessing import util

    global _tally
    if _tally is None:
        _tally = Tally(client)
        _expect_a_report(_tally)
        util.register_after_fork(_tally, _expect_a_report)
        atexit.register(_at_exit, client)
    _tally.enforce_the_wheels_limits()


@dataclasses.dataclass
class Collected:
    total: Report
    unshown: Report  # without what a pytest session has printed already
    was_shown: bool
    loaded_a_client: bool
    nothing_ran: bool  # False if that is not known, because a process ended without a report


def collect(ledger: _ledger.Ledger) -> Collected:
    entries = ledger.close()
    total, unshown = (Report.empty(os.environ.get("NPU_SIM_CHIP")) for _ in range(2))
    reported = [entry for entry in entries if "report" in entry]
    for entry in reported:
        for report in [total] if entry.get("shown") else [total, unshown]:
            report.add(Report(**entry["report"]))
    silent = {entry["process"] for entry in entries} - {entry["process"] for entry in reported}
    return Collected(
        total, unshown, any("shown" in entry for entry in entries), bool(entries), not (total.used_npu or silent)
    )


def collect_until_exit() -> None:
    """Makes this the process that prints the summary, unless an outer one is."""

    def finish(ledger: _ledger.Ledger, owner: int) -> None:
        if os.getpid() != owner:
            return
        collected = collect(ledger)
        _show(collected.unshown)
        _write(collected.total)
        # A shell script may also run pip and the like, and a traceback says enough.
        matters = collected.loaded_a_client or os.environ.get("_NPU_BACKEND_PROGRAM") == str(owner)
        if collected.nothing_ran and matters and not collected.was_shown and not hasattr(sys, "last_value"):
            _say(NOTHING_RAN)

    if not _ledger.exists():
        with contextlib.suppress(OSError):  # with no temporary file, each process prints its own
            atexit.register(finish, _ledger.Ledger(), os.getpid())
