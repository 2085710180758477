"""Spreads jobs over worker processes, so that a crash costs one result rather than the run."""

import concurrent.futures
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance import known

ACCEPTED = ("pass", "no samples", "fallback")


def _run_share(client, jobs, variables):
    command = [sys.executable, "-m", "npu_tools", "run", "--strict", "--client", client]
    command += ["--check"] * (client == "npu_backend") + ["-m", "conformance.worker"]
    # torch_npu's queue would blame a failure on whichever op comes next.
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "TASK_QUEUE_ENABLE": "0", **variables}
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        todo, done = Path(scratch, "jobs"), Path(scratch, "results")
        while len(results) < len(jobs):
            todo.write_text(json.dumps(jobs[len(results) :]))
            done.unlink(missing_ok=True)
            worker = subprocess.run(
                [*command, todo, done],
                cwd=Path(__file__).parent.parent,
                env=environment,
                capture_output=True,
                text=True,
            )
            if not done.exists():
                raise RuntimeError(f"the worker did not start:\n{worker.stderr}")
            results += map(json.loads, done.read_text().splitlines())
            if len(results) < len(jobs):
                check, entry = jobs[len(results)]
                detail = f"exit {worker.returncode}: {worker.stderr[-300:]}"
                results.append({"check": check, "entry": entry, "status": "crash", "detail": detail, "operators": []})
    return results


def sweep(client, jobs, workers=1, **variables):
    """Runs (check, entry) jobs with the fallback forbidden. One that needs it is run again, and has to match then."""
    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        shares = pool.map(lambda i: _run_share(client, jobs[i::workers], variables), range(workers))
        return sorted((result for share in shares for result in share), key=lambda r: (r["entry"], r["check"]))


def unexplained(client, results):
    """Failures with no stated reason, and reasons that no longer hold."""
    lines = []
    for result in results:
        key = (result["check"], result["entry"])
        if result["status"] not in ACCEPTED and not known.reason(client, *key):
            lines.append(f"{key[1]} [{key[0]}] {result['status']}: {' '.join(result['detail'].split())}")
        elif result["status"] == "pass" and key in known.DIFFERENCES[client]:
            lines.append(f"{key[1]} [{key[0]}] passes, but is listed as a difference")
    return lines
