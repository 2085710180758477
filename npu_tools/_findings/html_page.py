"""The summary as one page that needs no network."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
from collections.abc import Iterator
from html import escape
from pathlib import Path

from npu_tools._findings import chart, source
from npu_tools._findings.causes import Cause, causes
from npu_tools._findings.model import Finding, Run
from npu_tools._findings.verdict import counted, listed, verdict

_START = '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="generator" content="npu-backend">'
_MOST_PLACES = 100
_MOST_TESTS = 10
_LINES_AROUND = 3


def _excerpt(place: str) -> Iterator[str]:
    if lines := source.around(place, _LINES_AROUND):
        yield "<pre>"
        for number, text in lines:
            tag = "mark" if number == source.split(place)[1] else "span"
            yield f'<{tag} data-line="{number}">{escape(text)}</{tag}>'
        yield "</pre>"


def _place(finding: Finding, is_open: bool) -> Iterator[str]:
    place = finding.origin or finding.location
    yield f"<details{' open' if is_open else ''}><summary><code>{escape(source.show(place) or 'no line')}</code>"
    if finding.location != place:
        yield f", called at <code>{escape(source.show(finding.location))}</code>"
    yield "</summary>"
    yield from _excerpt(place)
    if finding.tests:
        yield f'<p class="quiet">From {escape(listed(finding.tests, _MOST_TESTS))}</p>'
    yield "</details>"


def _article(cause: Cause, kind: str) -> Iterator[str]:
    yield f'<article class="{cause.level}" data-kind="{kind}">'
    yield f"<h3><span>{escape(cause.title)}</span> <small>{counted(cause.count, 'time')}</small></h3>"
    yield from (f"<p>{escape(paragraph)}</p>" for paragraph in cause.explanation)
    for index, finding in enumerate(cause.findings[:_MOST_PLACES]):
        yield from _place(finding, is_open=index == 0)
    if len(cause.findings) > _MOST_PLACES:
        yield f"<p>And at {counted(len(cause.findings) - _MOST_PLACES, 'more place')}.</p>"
    if cited := cause.findings[0].source:
        yield f'<p class="quiet">Source: {escape(cited)}</p>'
    yield "</article>"


def _findings(run: Run, chip: str) -> Iterator[str]:
    found = [(cause, cause.findings[0].kind.value) for cause in causes(run, chip)]
    for each in causes(run, chip, accepted=True):
        found.append((dataclasses.replace(each, title=f"accepted: {each.title}", level="accepted"), "accepted"))
    yield "<h2>Findings</h2>"
    if not found:
        yield "<p>None.</p>"
        return
    yield '<form><input type="search" name="words" placeholder="Filter by operator, file or test" aria-label="Filter">'
    for kind in dict.fromkeys(kind for _, kind in found):
        yield f'<label><input type="checkbox" value="{kind}" checked> {kind.replace("-", " ")}</label>'
    yield '</form><p id="no-match" hidden>No finding matches.</p>'
    for cause, kind in found:
        yield from _article(cause, kind)


def _body(run: Run) -> Iterator[str]:
    judged = verdict(run)
    title = f"{judged.answer.upper()} on a {judged.chip}"
    yield f'<title>{title}: npu-backend</title><header class="{judged.answer}"><h1>{title}</h1><ul>'
    yield from (f"<li>{escape(reason)}</li>" for reason in judged.reasons)
    dry = " It was a dry run: its values were not real." if run.dry else ""
    yield f'</ul><p class="quiet"><code>{escape(run.program)}</code>, judged through {escape(run.client)}'
    yield f" on a simulator.{dry}</p></header>"
    yield from _findings(run, judged.chip)
    if run.stale:
        yield "<h2>Entries of the baseline that no longer occur</h2><ul>"
        yield from (f"<li>{escape(entry)}</li>" for entry in run.stale)
        yield "</ul>"
    if run.memory:
        yield "<h2>Memory</h2>"
    for device in run.memory:
        yield from chart.figure(run, device)


def render(run: Run) -> bytes:
    style, script = (Path(__file__).with_name("page").joinpath(name).read_text() for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Whatever a finding holds, only this script runs, and nothing is fetched.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = [
        f'{_START}<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{style}</style>',
    ]
    return "".join([*head, *_body(run), f"<script>{script}</script></html>\n"]).encode(errors="replace")


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="npu-backend">' in file.read(2 * len(_START))
