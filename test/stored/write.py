"""Writes, in the current directory, the files that users store, other than packages."""

import json
import pickle
from pathlib import Path

import torch

import npu_backend  # noqa: F401
from npu_tools import sim


def checkpoint():
    x = torch.arange(6.0).view(2, 3).npu()
    generator = torch.Generator("npu").manual_seed(2**40 + 7)
    torch.rand(4, device="npu", generator=generator)
    state = generator.get_state()
    following = torch.rand(4, device="npu", generator=generator).cpu()
    return {"x": x, "column": x[:, 1], "far": x.half().to("npu:1"), "generator": state, "following": following}


def trace():
    with sim.trace() as calls:
        x = torch.ones(2, 3).npu()
        (x + x).cpu()
    return calls


def snapshot():
    torch.npu.memory._record_memory_history(stacks="python")
    kept = torch.ones(1000, device="npu")
    kept.neg()
    taken = torch.npu.memory._snapshot()
    torch.npu.memory._record_memory_history(None)
    return taken


if __name__ == "__main__":
    Path("memory.pickle").write_bytes(pickle.dumps(snapshot()))
    torch.save(checkpoint(), "checkpoint.pt")
    Path("trace.jsonl").write_text("".join(json.dumps(call) + "\n" for call in trace()))
