"""The judging side of a run, be it `npu-backend run` or a pytest session."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from npu_tools import _file_guard
from npu_tools._errors import UserError
from npu_tools._findings import baseline, collect, files, github, html_page, report, status, verdict
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import DryRun, Ending, Run
from npu_tools._settings import Settings


class Session:
    """Made before the program starts. It raises a UserError if an output could not be written."""

    def __init__(self, settings: Settings, client: str, program: str, journal: Journal) -> None:
        self._settings, self._client, self.journal = settings, client, journal
        self._program = program
        self._baseline = baseline.Baseline(settings) if settings.baseline else None
        self._outer_test = collect.current_test()
        self._outputs: list[tuple[files.Output, Callable[[Run], bytes]]] = []
        if settings.report:
            self._outputs.append((files.Output("report", settings.report, report.is_report), report.render))
        if settings.html:
            self._outputs.append((files.Output("page", settings.html, html_page.is_page), html_page.render))
        self._check_outputs()
        # If this process is killed, no earlier run's verdict may be taken for this one's.
        for output, render in self._outputs:
            output.write(render(self._empty_run(Ending(status=None))))

    def _check_outputs(self) -> None:
        outputs = [output for output, _ in self._outputs]
        if self._baseline and self._settings.update_baseline:
            outputs.append(self._baseline_output(self._baseline))
        if self._settings.snapshot:
            outputs.append(files.snapshot(self._settings.snapshot))
        kinds: dict[str, str] = {}
        for output in outputs:
            output.check()
            if (other := kinds.setdefault(os.path.realpath(output.path), output.kind)) != output.kind:
                raise UserError(f"the {other} and the {output.kind} cannot both be written to {output.path}")

    def _empty_run(self, ending: Ending) -> Run:
        settings = self._settings
        works_around = settings.client == "npu_backend" and bool(settings.chip) and not settings.refusals_are_errors
        dry = DryRun() if settings.dry else None
        return Run(
            self._client, settings.profile, ending, program=self._program, dry=dry, works_around_refusals=works_around
        )

    @staticmethod
    def _baseline_output(accepted: baseline.Baseline) -> files.Output:
        return files.Output("baseline", str(accepted.path), baseline.is_baseline)

    def _update(self, accepted: baseline.Baseline, run: Run) -> None:
        self._baseline_output(accepted).write(accepted.render(run))
        for finding in verdict.relevant(run, verdict.verdict(run).chip):
            finding.acceptance = finding.acceptance or "baseline"

    def finish(self, ending: Ending, *, is_shown: bool = True, guard: Path | None = None) -> Run:
        """Writes the outputs. One that cannot be written loses no other. `guard` is a dry run's folder."""
        run = collect.collect(self._empty_run(ending), self.journal, self._outer_test)
        if run.dry and guard and (written := _file_guard.written(guard)):
            run.dry.folder = str(written)
        if self._baseline:
            run.stale = self._baseline.stale(run)
        if self._baseline and self._settings.update_baseline:
            with _noting_failure(run):
                self._update(self._baseline, run)
        for output, render in self._outputs:
            with _noting_failure(run):
                output.write(render(run))
        if is_shown:
            with _noting_failure(run), _file_guard.lifted():
                github.add_step_summary(run)
        run.objection = status.objection(run, self._settings)
        return run

    def is_worth_showing(self, run: Run) -> bool:
        return not self._settings.quiet or bool(run.objection) or verdict.verdict(run).answer != "pass"


@contextlib.contextmanager
def _noting_failure(run: Run) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        run.unwritten.append(str(error))
