"""Hands jobs to worker processes, so that a crash costs one result rather than the run."""

import concurrent.futures
import multiprocessing
import os
import queue
import subprocess
import sys
import tempfile
from pathlib import Path

from npu_tools import _locations
from npu_tools._clients import wheel_install

_LONGEST_JOB = 900  # seconds


def on_a_card():
    wanted = os.environ.get("NPU_BACKEND_RUNTIME")
    return wanted == "cann" or (wanted != "sim" and _locations.has_toolkit())


def _launch(client, chip):
    """The words that start Python under the client, with the fallback forbidden, and the variables that it needs."""
    # torch_npu's queue would blame a failure on whichever op comes next.
    variables = {"OMP_NUM_THREADS": "1", "TASK_QUEUE_ENABLE": "0"}
    if not on_a_card():
        flags = ["--strict", "--client", client, *["--check"] * (client == "npu_backend")]
        return [sys.executable, "-m", "npu_tools", "run", *flags, *(["--chip", chip] if chip else [])], variables
    path = [*(wheel_install.path_entries() if client == "torch_npu" else []), os.environ.get("PYTHONPATH")]
    return [sys.executable], variables | {
        "NPU_BACKEND_FALLBACK": "error",
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
        "TORCH_NPU_FALLBACK_CPU_DISABLE": "1",
    }


def _jobs_in(todo):
    try:
        while True:
            yield todo.get_nowait()
    except queue.Empty:
        return


def _one_worker(client, chip, traced, todo):
    """Starts a worker, and gives its results until there are no more jobs or it dies."""
    command, variables = _launch(client, chip)
    ours, theirs = multiprocessing.Pipe()
    with ours, tempfile.TemporaryFile("w+", errors="replace") as log:
        with theirs:
            worker = subprocess.Popen(
                [*command, "-m", "conformance.worker", client, str(theirs.fileno())],
                cwd=Path(__file__).parent.parent,
                env=os.environ | variables,
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )
        job = None
        try:
            ours.recv()
            for job in _jobs_in(todo):
                ours.send((*job, traced))
                if not ours.poll(_LONGEST_JOB):
                    worker.kill()
                yield ours.recv()
        except (EOFError, ConnectionError):
            status = worker.wait()
            log.seek(0)
            if job is None:
                raise RuntimeError(f"the worker did not start:\n{log.read()}") from None
            detail = f"exit {status}: {log.read()[-300:]}"
            yield {"check": job[0], "entry": job[1], "status": "crash", "detail": detail, "operators": []}
        finally:
            worker.kill()
            worker.wait()


def sweep(client, jobs, workers=1, chip=None, traced=False):
    """Runs (check, entry) jobs with the fallback forbidden. One that needs it is run again, and has to match then.

    If `traced`, which needs the simulator, each result has the aclnn operators that the job launched.
    """
    todo = queue.SimpleQueue()
    for job in jobs:
        todo.put(job)

    def work():
        results = []
        while not todo.empty():
            results += _one_worker(client, chip, traced, todo)
        return results

    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        shares = [pool.submit(work) for _ in range(min(workers, len(jobs)))]
        return sorted((result for share in shares for result in share.result()), key=lambda r: (r["entry"], r["check"]))
