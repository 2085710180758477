"""A device may have more memory than the host, which must come to no harm."""

import os
import threading
import time

import pytest
import torch
from helpers import in_a_fresh_process

pytestmark = pytest.mark.simulator


@in_a_fresh_process(NPU_SIM_MEMORY="1T", NPU_SIM_DEVICES=1)
def test_zeros_are_free_and_filling_more_than_the_host_has_raises():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    def end_before_harm(limit):
        while resident() < limit:
            time.sleep(0.01)
        os._exit(3)

    threading.Thread(target=end_before_harm, args=(resident() + (1 << 29),), daemon=True).start()
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") + (1 << 30)
    x = torch.zeros(size, dtype=torch.uint8, device="npu")
    with pytest.raises(RuntimeError, match=r"the host has too little memory.*--dry") as caught:
        x.fill_(1)
    assert not isinstance(caught.value, torch.OutOfMemoryError)

    x[: 1 << 22] = 5
    x.index_fill_(0, torch.tensor([size // 2]).npu(), 7)
    assert x[size // 2].item() == 7
    x[3:].fill_(0)
    assert x[: 1 << 23].sum().item() == 15 and x[size // 2].item() == 0


def test_with_no_chip_named_a_device_has_the_default_chips_memory():
    assert torch.npu.mem_get_info()[1] == 30208 << 20
