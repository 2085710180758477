"""Adds up the records of a run's processes."""

from __future__ import annotations

import collections
import os
import re
from typing import Any

from npu_tools._findings import journal
from npu_tools._findings.model import Device, DryRun, Failure, Finding, Guess, Kind, Run


def name_of_test(variable: str) -> str:
    """pytest's variable has the phase after the name."""
    return re.sub(r" \((setup|call|teardown)\)$", "", variable)


def _read_finding(record: dict[str, Any]) -> Finding:
    return Finding(Kind(record.pop("kind")), chips=tuple(record.pop("chips")), **record)


class TestReader:
    """Follows the journal while tests run, to tell which findings one has reached."""

    def __init__(self, source: journal.Journal) -> None:
        self._source = source
        self._findings: dict[int, Finding] = {}
        self._slots: dict[str, dict[int, None]] = collections.defaultdict(dict)

    def reached_by(self, test: str) -> list[Finding]:
        for record in self._source.new_records():
            match record.pop("record"):
                case "finding":
                    slot = record.pop("slot")
                    self._findings[slot] = _read_finding(record)
                case "reached" if record["slot"] in self._findings:
                    self._slots[name_of_test(record["test"])][record["slot"]] = None
        return [self._findings[slot] for slot in self._slots[test]]

    def take(self, test: str) -> list[Finding]:
        """For a test that has ended."""
        reached = self.reached_by(test)
        del self._slots[test]
        return reached


class _Collector:
    def __init__(self, run: Run, source: journal.Journal, outer_test: str) -> None:
        self._run, self._source, self._outer_test = run, source, outer_test
        self._findings: dict[object, Finding] = {}
        self._finding_slots: dict[int, Finding] = {}
        self._call_slots: dict[int, str] = {}
        self._devices: dict[tuple[int, int], Device] = {}

    def _own_test(self, variable: str) -> str:
        return "" if variable == self._outer_test else name_of_test(variable)

    def add(self, record: dict[str, Any]) -> None:
        match record.pop("record"):
            case "start":  # a launcher need not know of the chip that its children were given
                self._run.chip = self._run.chip or record["chip"]
            case "calls":
                self._call_slots[record["slot"]] = record["name"]
            case "finding":
                slot = record.pop("slot")
                finding = _read_finding(record)
                self._finding_slots[slot] = self._findings.setdefault(finding.identity, finding)
            case "reached":
                self._add_test(record["slot"], self._own_test(record["test"]))
            case "failure":
                self._run.failures.append(Failure(test=self._own_test(record.pop("test")), **record))
            case "device":
                self._add_device(Device(**record))
            case "dry":
                self._add_dry_run(
                    record["steps"], record["stopped_too_soon"], [Guess(**guess) for guess in record["guesses"]]
                )
            case "crowding":
                self._run.crowding = record["holders"]
            case "passed":
                self._run.passed.add(record["test"])
            case "suite":
                self._run.is_a_suite = True
            case "unwritten":
                self._run.unwritten.append(record["why"])

    def _add_test(self, slot: int, test: str) -> None:
        if test and slot in self._finding_slots:
            self._finding_slots[slot].tests.append(test)

    def _add_device(self, new: Device) -> None:
        """A device is described by the process that did worst on it."""
        key = new.rank or 0, new.device
        both = [new, self._devices.get(key, new)]
        worst = self._devices[key] = max(both, key=lambda each: (each.fits is False, each.peak_allocated))
        worst.peak_allocated = max(each.peak_allocated for each in both)
        worst.peak_reserved = max(each.peak_reserved for each in both)

    def _add_dry_run(self, steps: int, stopped_too_soon: bool, guesses: list[Guess]) -> None:
        dry = self._run.dry = self._run.dry or DryRun()
        dry.steps = max(dry.steps, steps)
        dry.stopped_too_soon |= stopped_too_soon
        known = {(guess.location, guess.guess): guess for guess in dry.guesses}
        for guess in guesses:
            if same := known.get((guess.location, guess.guess)):
                same.count += guess.count
            else:
                dry.guesses.append(guess)

    def finish(self) -> None:
        run, counters = self._run, self._source.counters()
        for slot, finding in self._finding_slots.items():
            finding.count += counters[slot]
        for slot, name in self._call_slots.items():
            run.calls[name] += counters[slot]
        run.lost_records = counters[journal.LOSSES] if counters else 0
        run.memory = [self._devices[key] for key in sorted(self._devices)]

        # A test that passes has expected the failures of its subprocesses.
        failed_tests = {failure.test for failure in run.failures if failure.ended_the_test}
        run.failures = [failure for failure in run.failures if not failure.test or failure.test in failed_tests]
        run.findings = list(self._findings.values())
        for finding in run.findings:
            finding.tests = sorted(set(finding.tests))
            finding.is_fatal = finding.raised and any(_is_from(failure, finding) for failure in run.failures)


def _is_from(failure: Failure, finding: Finding) -> bool:
    return (not failure.test or not finding.tests or failure.test in finding.tests) and finding.cause in failure.text


def collect(run: Run, source: journal.Journal, outer_test: str) -> Run:
    """Fills in `run`. `outer_test` is what `current_test()` gave when it began: it may itself be a part of a test."""
    collector = _Collector(run, source, outer_test)
    for record in source.new_records():
        collector.add(record)
    collector.finish()
    return run


def current_test() -> str:
    return os.environ.get("PYTEST_CURRENT_TEST", "")
