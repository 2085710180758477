"""An error that depends on data names its cause, whichever wait meets it."""

import pytest
import torch
import torch.nn.functional as F
from helpers import runs_under

WAITS = {
    "download": lambda x: x.cpu(),
    "upload": lambda x: torch.ones(2).npu(),
    "item": lambda x: x.item(),
    "nonzero": lambda x: x.nonzero(),
    "stream": lambda x: torch.npu.current_stream().synchronize(),
    "device": lambda x: torch.npu.synchronize(),
}


@runs_under()
@pytest.mark.parametrize("wait", WAITS)
def test_the_cause_is_in_the_error(wait):
    index, table = torch.tensor([9]).npu(), torch.ones(4, 1).npu()
    with pytest.raises((RuntimeError, IndexError), match=r"aclnn(Embedding|IndexSelect) failed: index out of range"):
        WAITS[wait](F.embedding(index, table))
    assert table.cpu().sum() == 4
