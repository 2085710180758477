"""Runs the calls under both clients at once, and says how they differ."""

import collections
import concurrent.futures
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MARKS = {
    "W": "only torch_npu raises",
    "A": "only the alias raises",
    "D": "a dtype, or a value that is no tensor, differs",
    "S": "a shape or the number of results differs",
    "T": "strides differ",
    "H": "only torch_npu computes on the host",
    "F": "only the alias falls back, or says that torch_npu would",
}
_SECONDS = 900


def _add_findings(outcomes, report):
    def mark(findings, key):
        for case in {case for finding in findings for case in finding["tests"]} & outcomes.keys():
            outcomes[case][key] = True

    mark([each for each in report["slow"] if each["operator"].startswith("aten::")], "on the host")
    mark(report["fallbacks"].values(), "fell back")
    mark(
        [*report["missing"].values(), *(each for each in report["bugs"] if each["kind"] == "torch_npu differs")], "told"
    )


def outcomes_under(client, pattern):
    # torch_npu's queue would blame a failure on whichever op comes next.
    variables = os.environ | {"OMP_NUM_THREADS": "1", "TASK_QUEUE_ENABLE": "0", "NPU_BACKEND_FALLBACK": "allow"}
    # Where Triton is installed, torch_npu cannot compile after transfer_to_npu without this.
    variables["TORCH_NPU_DEVICE_CAPABILITY"] = "8.0"
    with tempfile.TemporaryDirectory() as folder:
        lines, report = Path(folder, "outcomes"), Path(folder, "report.json")
        lines.touch()
        flags = ["--client", client, "--chip", "910B", "--report", report]
        command = [sys.executable, "-m", "npu_tools", "run", *flags, "-m", "differential.worker", lines, pattern]
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], env=variables, capture_output=True, timeout=_SECONDS
        )
        outcomes = dict(map(json.loads, lines.read_text().splitlines()))
        if done.returncode:
            output = done.stderr.decode(errors="replace").partition("- npu-backend -")[0][-2000:]
            raise RuntimeError(f"{client} ended with {done.returncode} after {list(outcomes)[-1:]}:\n{output}")
        _add_findings(outcomes, json.loads(report.read_text()))
    return outcomes


def outcomes(pattern):
    """The alias's, and torch_npu's."""
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return list(pool.map(outcomes_under, ["npu_backend", "torch_npu"], [pattern] * 2))


def marks_of(ours, theirs):
    """The alias need not do what torch_npu does where it has told the user of the difference."""
    if ours.get("told"):
        return set()
    if "error" in ours or "error" in theirs:
        return {"A" if "error" in ours else "W"} if ("error" in ours) != ("error" in theirs) else set()
    marks = set()
    if theirs.get("on the host") and not ours.get("on the host"):
        marks.add("H")
    if not theirs.get("on the host") and (ours.get("on the host") or ours.get("fell back")):
        marks.add("F")
    if len(ours["results"]) != len(theirs["results"]):
        return marks | {"S"}
    for one, other in zip(ours["results"], theirs["results"], strict=True):
        differing = {key for key in one.keys() | other.keys() if one.get(key) != other.get(key)}
        if differing & {"dtype", "value"}:
            marks.add("D")
        if differing & {"shape", "strides"}:
            marks.add("S" if "shape" in differing else "T")
    return marks


def differences(ours, theirs):
    """For each (group, mark), the variants that have it."""
    if ours.keys() != theirs.keys():
        raise RuntimeError(f"the clients made different calls: {sorted(ours.keys() ^ theirs.keys())[:10]}")
    found = collections.defaultdict(set)
    for case in ours:
        group, variant, _ = case.split()
        for mark in marks_of(ours[case], theirs[case]):
            found[group, mark].add(variant)
    return dict(found)
