"""After an error under torch_npu's task queue, later work either runs or raises."""

import pytest
import torch
from helpers import run_function

from npu_tools import sim

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("mode", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_no_operator_is_dropped_in_silence(mode):
    def program():
        x = torch.tensor([1.0, 2.0]).npu()
        with pytest.raises(RuntimeError, match="507035"):
            torch.nn.functional.embedding(torch.tensor([9]).npu(), torch.ones(4, 2).npu()).cpu()
        assert (x + 10).tolist() == [11, 12]

        with sim.fail_operator("aclnnExp"), pytest.raises(RuntimeError):
            x.exp().cpu()
        for _ in range(2):
            with pytest.raises(RuntimeError, match="task queue has stopped"):
                (x + 20).tolist()

    run_function(program, client="torch_npu", TASK_QUEUE_ENABLE=mode)
