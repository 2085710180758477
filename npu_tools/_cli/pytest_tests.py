"""What the pytest plugin does around each test of a run, in whichever process runs it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Generator
from typing import Any

import pytest

from npu_tools._cli import startup
from npu_tools._findings import collect, journal, process, source
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import Finding, Kind
from npu_tools._settings import Settings


def _allowed_by_markers(item: pytest.Item) -> list[str]:
    markers = list(item.iter_markers("npu_allow"))
    for marker in markers:
        is_clear = all(isinstance(word, str) and word and "," not in word for word in marker.args)
        if not marker.args or not is_clear or marker.kwargs.keys() - {"reason"}:
            raise ValueError(
                f"npu_allow takes kinds and operators, a string each, and perhaps a reason. It was given {marker.args}"
            )
    return [word for marker in markers for word in marker.args]


def _as_property(finding: Finding) -> tuple[str, str]:
    what = ": ".join(filter(None, [finding.subject, finding.reason]))
    place = source.show(finding.origin or finding.location)
    return f"npu.{finding.kind.value}", f"{what} (at {place}{', accepted' if finding.acceptance else ''})"


class EachTest:
    def __init__(self, settings: Settings, skips_gaps: bool, has_junit: bool) -> None:
        self._settings, self._skips_gaps, self._has_junit = settings, skips_gaps, has_junit
        self._reader = collect.TestReader(Journal.of_this_run())
        self._variables = pytest.MonkeyPatch()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if allowed := _allowed_by_markers(item):
            self._variables.setenv("NPU_SIM_ALLOW", ",".join(allowed))
        if "fallback" in allowed and os.environ.get("NPU_BACKEND_FALLBACK") == "error":
            self._variables.setenv("NPU_BACKEND_FALLBACK", "allow")

    def pytest_runtest_logfinish(self) -> None:
        self._variables.undo()

    def _gap_behind(self, error: BaseException, test: str) -> Finding | None:
        """A test may have caught a gap, and then failed for a reason of its own."""
        messages = "\n".join(map(process.message_of, process.chain(error)))
        for finding in self._reader.reached_by(test):
            if finding.kind is Kind.NOT_SIMULATED and finding.cause in messages:
                return finding
            if finding.kind is Kind.MISSING and finding.subject in messages:
                return dataclasses.replace(finding, reason=f"the alias lacks {finding.subject}. {finding.reason}")
        return None

    def _is_accepted(self, refusal: Finding, test: str) -> bool:
        alike = [each for each in self._reader.reached_by(test) if each.reason == refusal.reason]
        return self._settings.update_baseline or (bool(alike) and all(each.acceptance for each in alike))

    def _note_failure(self, item: pytest.Item, error: BaseException, report: pytest.TestReport) -> None:
        # pytest has cleared this if the test failed in its teardown.
        with pytest.MonkeyPatch.context() as variables:
            variables.setenv("PYTEST_CURRENT_TEST", f"{item.nodeid} ({report.when})")
            explanation = startup.explain(error)
        if self._skips_gaps and report.when != "teardown":
            is_explained = explanation is not None and explanation.kind is Kind.NOT_SIMULATED
            if gap := explanation if is_explained else self._gap_behind(error, item.nodeid):
                file, line = item.reportinfo()[:2]
                report.outcome, report.longrepr = "skipped", (str(file), (line or 0) + 1, f"Skipped: {gap.reason}")
                return
        # A refusal that the client raises by itself cannot be let through, so the test cannot go on.
        if explanation and explanation.kind is Kind.REFUSED and self._is_accepted(explanation, item.nodeid):
            report.outcome, report.wasxfail = "skipped", f"{explanation.subject} is refused: {explanation.reason}"
            return
        if explanation:
            report.sections.append(("npu-backend", explanation.reason))
        process.note_failure(error, explanation, item.nodeid)

    # Outside the plugins that turn a failure into an expected one.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo) -> Generator[None, Any, Any]:
        report = yield
        if report.failed and call.excinfo:
            self._note_failure(item, call.excinfo.value, report)
        elif report.when == "call" and report.passed and self._settings.baseline:
            journal.append("passed", test=item.nodeid)
        if report.when == "teardown":
            reached = self._reader.take(item.nodeid)
            chip = self._settings.judged_chip
            shown = (each for each in reached if each.kind is not Kind.REFUSED or each.raised or chip in each.chips)
            if self._has_junit:
                report.user_properties += dict.fromkeys(map(_as_property, shown))
        return report

    def pytest_exception_interact(
        self, call: pytest.CallInfo, report: pytest.TestReport | pytest.CollectReport
    ) -> None:
        if isinstance(report, pytest.CollectReport) and call.excinfo:
            process.note_failure(call.excinfo.value, startup.explain(call.excinfo.value), report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        journal.append("suite")
        startup.hand_in_memory()
        process.forget_last_error()
