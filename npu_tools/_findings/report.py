"""The summary as JSON. docs/verdict.md describes the keys."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from npu_tools._findings import forecast
from npu_tools._findings.model import Device, Finding, Kind, Run
from npu_tools._findings.verdict import runs_on, verdict

_LARGEST = 256 << 20
_KEYS_OF_EVERY_VERSION = {"chip", "runs_on", "used_npu", "refused", "fallbacks", "memory", "missing"}


def _common(finding: Finding) -> dict[str, Any]:
    fields = {name: getattr(finding, name) for name in ("reason", "location", "origin", "tests", "count")}
    return fields | {"accepted": bool(finding.acceptance)}


def _all(run: Run, kind: Kind) -> list[Finding]:
    return [finding for finding in run.findings if finding.kind is kind]


def _refusal(finding: Finding) -> dict[str, Any]:
    own = {"chips": finding.chips, "operator": finding.subject, "source": finding.source, "raised": finding.raised}
    return own | _common(finding)


def _bug(finding: Finding) -> dict[str, Any]:
    own = {"kind": finding.cause.partition(":")[0], "severity": finding.severity, "operator": finding.subject}
    return own | _common(finding)


def _slow(finding: Finding) -> dict[str, Any]:
    return {"operator": finding.subject, "source": finding.source} | _common(finding)


def _by_subject(findings: list[Finding]) -> dict[str, dict[str, Any]]:
    """Each has the place at which it first happened, and the count and the tests of all places."""
    subjects: dict[str, dict[str, Any]] = {}
    for finding in findings:
        total = subjects.setdefault(finding.subject, _common(finding) | {"count": 0, "places": []})
        total["count"] += finding.count
        total["accepted"] &= bool(finding.acceptance)
        total["tests"] = sorted({*total["tests"], *finding.tests})
        total["places"].append({"location": finding.location, "origin": finding.origin, "count": finding.count})
    return subjects


def _device(run: Run, device: Device) -> dict[str, Any]:
    fields = {key: value for key, value in vars(device).items() if value is not None and key != "timeline"}
    if device.fits is None:
        return fields
    answer = forecast.answer(run, device)
    fits = None if answer == forecast.UNKNOWN else device.fits
    return fields | {"answer": answer, "fits": fits, "margin": forecast.margin(device) if fits else None}


def render(run: Run) -> bytes:
    judged = verdict(run)
    reasons = judged.reasons
    if judged.answer == "pass":  # which holds only for that client
        reasons = [f"{reason}, judged through {run.client}" for reason in reasons]
    missing = _by_subject(_all(run, Kind.MISSING))
    report = {
        "verdict": judged.answer,
        "reasons": reasons,
        "chip": run.chip,
        "client": run.client,
        "runs_on": runs_on(run),
        "used_npu": run.used_npu,
        "calls": run.calls.total(),
        "refused": [_refusal(finding) for finding in _all(run, Kind.REFUSED)],
        "bugs": [_bug(finding) for finding in _all(run, Kind.BUG)],
        "not_simulated": [_common(finding) for finding in _all(run, Kind.NOT_SIMULATED)],
        "slow": [_slow(finding) for finding in _all(run, Kind.SLOW)],
        "fallbacks": _by_subject(_all(run, Kind.FALLBACK)),
        "missing": {name: item | {"advice": item["reason"]} for name, item in missing.items()},
        "stale": run.stale,
        "memory": [_device(run, device) for device in run.memory],
        "dry": run.dry and dataclasses.asdict(run.dry) | {"finished": run.finished},
    }
    return json.dumps(report, indent=2).encode() + b"\n"


def is_report(path: Path) -> bool:
    if path.stat().st_size > _LARGEST:  # it may be a checkpoint or a data set of many gigabytes
        return False
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(found, dict) and found.keys() >= _KEYS_OF_EVERY_VERSION
