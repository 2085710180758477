"""With no chip and no checks, a kernel may do what it could on a card, and cannot crash the process."""

import pytest
import torch
from common import copy, ready


def test_a_kernel_may_leave_a_view_but_not_the_devices_memory():
    source, target = torch.arange(8.0).npu(), ready(8)
    copy[(1,)](source[:2], target[:2], 0, 1, 8)
    assert target.tolist() == list(range(8))
    with pytest.raises(RuntimeError, match="invalid access: a load leaves its tensor"):
        copy[(1,)](source, target, -(1 << 36), 1, 8)


def test_a_large_block_runs():
    source, target = torch.arange(65536.0).npu(), ready(65536)
    copy[(1,)](source, target, 0, 1, 65536)
    assert torch.equal(source, target)
