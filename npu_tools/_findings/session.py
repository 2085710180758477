"""The judging side of a run, be it `npu-backend run` or a pytest session."""

from __future__ import annotations

import os
from collections.abc import Callable

from npu_tools._errors import UserError
from npu_tools._findings import collect, files, report, verdict
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import DryRun, Ending, Run
from npu_tools._settings import Settings


class Session:
    """Made before the program starts. It raises a UserError if an output could not be written."""

    def __init__(self, settings: Settings, client: str, journal: Journal) -> None:
        self._settings, self._client, self.journal = settings, client, journal
        self._outer_test = collect.current_test()
        self._outputs: list[tuple[files.Output, Callable[[Run], bytes]]] = []
        if settings.report:
            self._outputs.append((files.Output("report", settings.report, report.is_report), report.render))
        self._check_outputs()
        # If this process is killed, no earlier run's verdict may be taken for this one's.
        for output, render in self._outputs:
            output.write(render(self._empty_run(Ending(status=None))))

    def _check_outputs(self) -> None:
        outputs = [output for output, _ in self._outputs]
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
        return Run(self._client, settings.profile, ending, dry=dry, works_around_refusals=works_around)

    def finish(self, ending: Ending) -> Run:
        """Writes the outputs. One that cannot be written loses no other."""
        run = collect.collect(self._empty_run(ending), self.journal, self._outer_test)
        for output, render in self._outputs:
            try:
                output.write(render(run))
            except UserError as error:
                run.unwritten.append(str(error))
        return run

    def turns_success_to_failure(self, run: Run) -> bool:
        """Whether the exit status is 1 even if the program's is 0."""
        return bool(verdict.errors(run) or run.unwritten)
