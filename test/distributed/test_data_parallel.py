"""DDP equals one process on the joined batch."""

import pytest
from helpers import runs_under
from programs.data_parallel import Net, compare
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

CASES = {
    "plain": ({}, {}),
    "accumulation": ({}, {"accumulate": 2}),
    "unused_parameters": ({"unused": True}, {}),
    "batch_norm": ({"norm": True}, {}),
    "hook": ({}, {"hook": default_hooks.allreduce_hook}),
    "compression": ({}, {"hook": default_hooks.fp16_compress_hook, "tolerance": 2e-3}),
    "amp": ({}, {"amp": True, "tolerance": 2e-3}),
}


@runs_under("--check", ranks=2)
@pytest.mark.parametrize(("layers", "options"), CASES.values(), ids=CASES)
def test_ddp(layers, options, rank):
    compare(Net(**layers), **options)
