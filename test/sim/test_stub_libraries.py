"""The libraries that only carry a toolkit's names."""

import pytest
import torch
from helpers import run_function

pytestmark = [pytest.mark.simulator, pytest.mark.slow]


def record_a_stack():
    torch.npu.memory._record_memory_history()
    torch.ones(4, device="npu")
    print(len(torch.npu.memory._snapshot()["segments"]))


def test_torchs_unwinder_has_nothing_to_say_of_them():
    result = run_function(record_a_stack, client="torch_npu")
    assert int(result.stdout) > 0 and "PT_GNU_EH_FRAME" not in result.stdout + result.stderr
