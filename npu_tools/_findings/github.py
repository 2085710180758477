"""The summary for GitHub Actions: annotations on the lines, and a step summary."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._findings import source
from npu_tools._findings.causes import Cause, causes
from npu_tools._findings.model import Finding, Run
from npu_tools._findings.verdict import listed, verdict

# GitHub shows few annotations for a step, and refuses a summary of more than 1 MiB.
_MOST_ANNOTATIONS = 50
_MOST_ROWS = 100
_MOST_CHARACTERS = 1000
# All but letters and harmless marks. An underscore within a word is no markup.
_MARKUP = re.compile(r"[^\w ,.;'()/=-]|(?<![^\W_])_|_(?![^\W_])")


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _line_in_the_workspace(finding: Finding) -> dict[str, str]:
    """The library's line if the library is what was checked out, and otherwise the user's."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    for place in (finding.origin, finding.location):
        file, line = source.split(place)
        inner = source.within_site_packages(file)
        # A project may be tested as it is installed.
        candidates = [Path(file).resolve()] if inner == file else [workspace / inner, workspace / "src" / inner]
        for path in candidates:
            if os.path.isfile(path) and path.is_relative_to(workspace):
                return {"file": path.relative_to(workspace).as_posix(), "line": str(line)}
    return {}


def _annotations(cause: Cause) -> Iterator[str]:
    for finding in cause.findings:
        properties = _line_in_the_workspace(finding) | {"title": cause.title}
        lines = [*cause.explanation, *([f"From {listed(finding.tests, 3)}"] if finding.tests else [])]
        joined = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
        yield f"::{cause.level} {joined}::" + _data("\n".join(lines))


def commands(run: Run) -> list[str]:
    """The annotations, which the runner reads from the step's output."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    lines = (line for cause in causes(run, verdict(run).chip) for line in _annotations(cause))
    return list(dict.fromkeys(lines))[:_MOST_ANNOTATIONS]


def _text(text: str) -> str:
    """Anything that Markdown or HTML could read as markup, or GitHub as a mention, becomes a character reference."""
    return _MARKUP.sub(lambda each: f"&#{ord(each[0])};", text[:_MOST_CHARACTERS])


def _step_summary(run: Run) -> Iterator[str]:
    judged = verdict(run)
    yield f"### npu-backend: {judged.answer.upper()} on a {judged.chip}\n"
    yield from (f"- {_text(reason)}" for reason in judged.reasons)
    yield f"\nJudged through {_text(run.client)}, on a simulator.\n"
    if found := causes(run, judged.chip):
        yield "| Level | Finding | Times | Where | Tests | Why |\n|---|---|--:|---|---|---|"
    for cause in found[:_MOST_ROWS]:
        places = list(dict.fromkeys(source.show(each.origin or each.location) for each in cause.findings))
        tests = sorted({test for each in cause.findings for test in each.tests})
        cells = cause.level, cause.title, f"{cause.count:,}", listed(places, 3), listed(tests, 3)
        yield f"| {' | '.join(map(_text, [*cells, ' '.join(cause.explanation)]))} |"
    if len(found) > _MOST_ROWS:
        yield f"\nThe log has {len(found) - _MOST_ROWS} more."


def add_step_summary(run: Run) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "ab") as file:
                file.write("\n".join(["", *_step_summary(run), ""]).encode(errors="replace"))
        except OSError as error:
            raise UserError(f"cannot add to the step summary {path}: {error.strerror}") from None
