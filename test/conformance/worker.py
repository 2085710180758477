"""Runs the jobs in a file, in one process, and appends a line of JSON for each. `npu-backend run` starts it."""

import contextlib
import json
import os
import sys
import warnings

import torch

from conformance.checks import CHECKS, ENTRIES
from conformance.compare import Mismatch
from npu_tools import sim

_FORBIDDEN = ("forbids the CPU fallback", "TORCH_NPU_FALLBACK_CPU_DISABLE")


def attempt(check, op):
    torch.manual_seed(0)
    try:
        return ("pass" if CHECKS[check](op) else "no samples"), ""
    except Mismatch as error:
        return "mismatch", str(error)
    except Exception as error:
        # A failed launch is reported again by the next synchronisation, which must not be the next job's.
        with contextlib.suppress(RuntimeError):
            torch.npu.synchronize()
        return (
            "fallback" if any(text in str(error) for text in _FORBIDDEN) else "error"
        ), f"{type(error).__name__}: {error}"


def judge(check, entry):
    with sim.trace() if check in ("float32", "gradients") else contextlib.nullcontext([]) as calls:
        status, detail = attempt(check, ENTRIES[entry])
    names = {call["call"] for call in calls if "args" in call and "GetWorkspaceSize" not in call["call"]}
    if status == "fallback" and "npu_backend" in sys.modules:
        os.environ["NPU_BACKEND_FALLBACK"] = "allow"
        allowed, problem = attempt(check, ENTRIES[entry])
        os.environ["NPU_BACKEND_FALLBACK"] = "error"
        status, detail = (status, detail) if allowed == "pass" else (allowed, problem)
    return {"check": check, "entry": entry, "status": status, "detail": detail[:400], "operators": sorted(names)}


def main(jobs, results):
    warnings.simplefilter("ignore")
    with open(jobs) as source, open(results, "a") as sink:
        for check, entry in json.load(source):
            print(json.dumps(judge(check, entry)), file=sink, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
