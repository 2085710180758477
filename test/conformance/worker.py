"""Runs the jobs that sweep.py sends. Its arguments are the client, and the descriptor of the connection."""

import contextlib
import importlib
import os
import sys
import warnings
from multiprocessing.connection import Connection

import torch

from conformance.checks import CHECKS, ENTRIES
from conformance.compare import Mismatch
from npu_tools import sim

_FORBIDDEN = ("forbids the CPU fallback", "TORCH_NPU_FALLBACK_CPU_DISABLE")


def status_of(error):
    text = str(error)
    if any(words in text for words in _FORBIDDEN):
        return "fallback"
    return "refused" if os.environ.get("NPU_SIM_CHIP") and "refused by the" in text else "error"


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
        return status_of(error), f"{type(error).__name__}: {error}"


def judge(client, check, entry, traced):
    with sim.trace() if traced else contextlib.nullcontext([]) as calls:
        status, detail = attempt(check, ENTRIES[entry])
    names = {call["call"] for call in calls if "args" in call and "GetWorkspaceSize" not in call["call"]}
    if status == "fallback" and client == "npu_backend":
        os.environ["NPU_BACKEND_FALLBACK"] = "allow"
        allowed, problem = attempt(check, ENTRIES[entry])
        os.environ["NPU_BACKEND_FALLBACK"] = "error"
        status, detail = (status, detail) if allowed == "pass" else (allowed, problem)
    return {"check": check, "entry": entry, "status": status, "detail": detail[:400], "operators": sorted(names)}


def main(client, descriptor):
    warnings.simplefilter("ignore")
    importlib.import_module(client)
    torch.npu.init()
    with Connection(int(descriptor)) as connection, contextlib.suppress(EOFError):
        connection.send("ready")
        while True:
            connection.send(judge(client, *connection.recv()))


if __name__ == "__main__":
    main(*sys.argv[1:])
