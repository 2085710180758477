"""The findings that a project has accepted. docs/gate.md describes the file."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._findings import source, verdict
from npu_tools._findings.model import Finding, Kind, Run
from npu_tools._settings import Settings
from npu_tools._simulator import bindings

_FORMAT, _VERSION = "npu-backend baseline", 1


@dataclasses.dataclass(frozen=True, order=True)
class Entry:
    """A finding, with a place that has no line number and no absolute path."""

    file: str
    function: str
    code: str
    kind: str
    subject: str
    cause: str
    client: str
    chip: str


# Each entry has the tests, or else the programs, that reach it. So a part of a suite shows which entries it could meet.
Entries = dict[Entry, set[str]]


def _portable(file: str, root: Path) -> str:
    """The same wherever the project is, and whether its package is installed or not."""
    if (installed := source.within_site_packages(file)) != file or not os.path.isabs(file):
        return installed
    path, top = Path(file), Path(file).parent
    while (top / "__init__.py").exists() and top != top.parent:
        top = top.parent
    if top == path.parent and path.is_relative_to(root):
        top = root
    return path.relative_to(top).as_posix()


def _read_entry(item: object) -> tuple[Entry, set[str]]:
    names = [field.name for field in dataclasses.fields(Entry)]
    if not isinstance(item, dict) or item.keys() != {*names, "reached_by"}:
        raise ValueError(f"it needs just the keys {', '.join(names)} and reached_by")
    if not isinstance(item["reached_by"], list):
        raise ValueError("reached_by is not a list")
    if not all(isinstance(text, str) for text in [*(item[name] for name in names), *item["reached_by"]]):
        raise ValueError("a value is not a string")
    if item["kind"] not in (kinds := [kind.value for kind in Kind]):
        raise ValueError(f"its kind, '{item['kind']}', is not one of {', '.join(kinds)}")
    return Entry(**{name: item[name] for name in names}), set(item["reached_by"])


def _parse(content: bytes) -> Entries:
    data = json.loads(content)
    if not isinstance(data, dict) or data.get("format") != _FORMAT or not isinstance(data.get("findings"), list):
        raise ValueError(f"it is not a baseline, which has the format {_FORMAT!r} and a list of findings")
    if data.get("version") != _VERSION:
        raise ValueError(f"it has version {data.get('version')!r}, and this npu_backend reads version {_VERSION}")
    entries: Entries = {}
    for number, item in enumerate(data["findings"], 1):
        try:
            entry, reached_by = _read_entry(item)
        except ValueError as error:
            raise ValueError(f"finding {number}: {error}") from None
        entries.setdefault(entry, set()).update(reached_by)
    return entries


class Baseline:
    def __init__(self, settings: Settings) -> None:
        assert settings.baseline
        self._settings, self.path = settings, Path(settings.baseline)
        self._chip = settings.judged_chip
        self._entries: Entries = {}
        if settings.update_baseline and not self.path.exists():
            return
        try:
            self._entries = _parse(self.path.read_bytes())
        except FileNotFoundError:
            raise UserError(f"there is no baseline {self.path}: run once with --update-baseline to write it") from None
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"cannot read the baseline {self.path}: {error}") from None

    def accept_in_this_process(self) -> None:
        for entry in self._entries:
            subject, cause = entry.subject, entry.cause
            # Another client may reach another operator from the same line, and meet another of its limits.
            if entry.client != self._settings.client and entry.kind not in (Kind.BUG.value, Kind.MISSING.value):
                subject = cause = ""
            own = self.path.parent / entry.file
            is_a_script = own.is_file() and not (own.parent / "__init__.py").exists()
            file = str(own) if is_a_script else entry.file
            fields = entry.kind, subject, cause, file, entry.function, entry.code
            bindings.library().npusimAccept(*(field.encode(errors="replace") for field in fields))

    def _entry_of(self, finding: Finding) -> Entry:
        file, _ = source.split(finding.origin)
        return Entry(
            file=_portable(file, self.path.parent),
            function=finding.function,
            code=source.code_at(finding.origin),
            kind=finding.kind.value,
            subject="" if finding.kind is Kind.BUG else finding.subject,
            cause=finding.cause,
            client=self._settings.client,
            chip=self._chip,
        )

    def _without_root(self, name: str) -> str:
        """A test's parameters may hold a path."""
        return name.replace(os.path.join(self.path.parent, ""), "")

    def _found(self, run: Run) -> Entries:
        found: Entries = {}
        for finding in verdict.relevant(run, self._chip):
            if finding.acceptance != "marker":
                names = map(self._without_root, finding.tests or [run.program])
                found.setdefault(self._entry_of(finding), set()).update(names)
        return found

    def _was_looked_for(self, entry: Entry) -> bool:
        settings = self._settings
        if (entry.client, entry.chip) != (settings.client, self._chip):
            return False
        if entry.kind != Kind.BUG.value:
            return True
        return settings.check_nan if entry.cause.startswith("nan:") else settings.check

    def _is_gone(self, test: str) -> bool:
        """Whether its file is there, and has no test of that name."""
        file, _, name = test.partition("::")
        path, function = self.path.parent / file, name.partition("[")[0].rpartition("::")[2]
        if not function or not path.is_file():
            return False
        # A test may be inherited or made by a decorator, but then its class is there.
        owner = name.partition("[")[0].partition("::")[0]
        return not re.search(rb"\b%s\b" % re.escape(owner.encode()), path.read_bytes())

    def _after(self, run: Run) -> Entries:
        """What the file should hold. An entry goes once all that reached it has passed without it."""
        passed = set(map(self._without_root, run.passed))
        if run.finished and not run.is_a_suite:
            passed.add(run.program)
        entries = self._found(run)
        for entry, reached_by in self._entries.items():
            left = {test for test in reached_by if not self._is_gone(test)}
            if self._was_looked_for(entry):
                left -= passed
            if left or not reached_by:
                entries.setdefault(entry, set()).update(left)
        return entries

    def stale(self, run: Run) -> list[str]:
        """The entries that no longer occur, in words."""
        gone = sorted(self._entries.keys() - self._after(run).keys())
        return [f"{each.kind} {each.subject or each.cause}, in {each.function} of {each.file}" for each in gone]

    def render(self, run: Run) -> bytes:
        findings = [
            dataclasses.asdict(entry) | {"reached_by": sorted(reached_by)}
            for entry, reached_by in sorted(self._after(run).items(), key=lambda item: item[0])
        ]
        text = json.dumps({"format": _FORMAT, "version": _VERSION, "findings": findings}, indent=2, ensure_ascii=False)
        return text.encode(errors="replace") + b"\n"


def is_baseline(path: Path) -> bool:
    try:
        _parse(path.read_bytes())
    except ValueError:
        return False
    return True
