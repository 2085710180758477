"""What a card needs of the runtime's client, beyond right values."""

import ctypes

import pytest
import torch
from helpers import (
    runs_under,
    two_devices,
)

from npu_tools import sim
from npu_tools._simulator import bindings

pytestmark = pytest.mark.simulator


@two_devices
def test_no_stream_waits_for_another_devices_event():
    x = torch.arange(4.0, device="npu:0")
    with sim.trace() as calls:
        torch.npu.Stream("npu:1").wait_stream(torch.npu.current_stream(0))
        assert x.to("npu:1").tolist() == [0, 1, 2, 3]
    names = [call["call"] for call in calls]
    assert "aclrtStreamWaitEvent" not in names and names.count("aclrtSynchronizeEvent") == 3


def test_determinism_is_passed_on_when_it_changes():
    def settings(mode):
        torch.use_deterministic_algorithms(mode)
        with sim.trace() as calls:
            x.add_(1).add_(1)
        return [call["call"] for call in calls if "SysParamOpt" in call["call"]]

    x = torch.ones(2, device="npu")
    try:
        changes = [settings(mode) for mode in (False, True, True, False)]
    finally:
        torch.use_deterministic_algorithms(False)
    both = ["aclrtCtxSetSysParamOpt", "aclrtSetSysParamOpt"]
    assert changes == [[], both, [], both]


@runs_under()
def test_both_clients_set_the_same_option_for_determinism():
    x, value = torch.ones(2, device="npu"), ctypes.c_int64()
    for mode in (True, False):
        torch.use_deterministic_algorithms(mode)
        (x + x).cpu()
        assert bindings.library().aclrtGetSysParamOpt(0, ctypes.byref(value)) == 0 and value.value == mode
