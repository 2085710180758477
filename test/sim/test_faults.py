"""Each injected fault reaches Python as the right exception, leaks nothing, and leaves the process usable."""

import gc

import pytest
import torch
from helpers import (
    in_a_fresh_process,
    ours_first,
    run_function,
    two_devices,
)
from programs import models

from npu_tools import sim

pytestmark = pytest.mark.simulator


@pytest.fixture(autouse=True)
def _nothing_leaks():
    gc.collect()
    torch.npu.empty_cache()
    before = torch.npu.memory_allocated(), torch.npu.memory_reserved()
    yield
    assert torch.ones(2, device="npu").sum().item() == 2
    gc.collect()
    torch.npu.empty_cache()
    assert (torch.npu.memory_allocated(), torch.npu.memory_reserved()) == before


def test_the_nth_allocation():
    with sim.fail_allocation(nth=2):
        kept = torch.ones(32 << 20, dtype=torch.uint8, device="npu")
        with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate 32\.00 MiB"):
            kept.clone()
    assert kept.clone().max().item() == 1


def test_one_failed_allocation_is_retried():
    retries = torch.npu.memory_stats()["num_alloc_retries"]
    with sim.fail_allocation(times=1) as fault:
        torch.empty(32 << 20, device="npu")
    assert fault.strikes == 1 and torch.npu.memory_stats()["num_alloc_retries"] == retries + 1


@pytest.mark.parametrize("name", ["aclnnAddmm", "aclnnLayerNormBackward", "aclnnForeachSqrt"])
def test_an_operator_in_each_part_of_a_step(name, fallback):
    model = models.gpt2()
    expected = models.train("gpt2", model, "adamw", "npu", steps=2)
    with (
        sim.fail_operator(name, nth=2),
        pytest.raises(RuntimeError, match=rf"aten::\w+.*{name} failed.*507015.*injected"),
    ):
        models.train("gpt2", model, "adamw", "npu", steps=2)
    assert torch.equal(models.train("gpt2", model, "adamw", "npu", steps=2), expected) and not fallback()


def test_an_asynchronous_fault_is_raised_once_by_the_next_wait():
    x = torch.ones(2, device="npu")
    with sim.fail_operator("aclnnTanh", asynchronous=True):
        y = x.tanh().sin()
    with pytest.raises(RuntimeError, match=r"aclrtSynchronizeStream.*aclnnTanh failed: an injected fault"):
        y.cpu()
    torch.npu.synchronize()


@in_a_fresh_process(NPU_SIM_FAULT="kernel=aclnnTanh", ASCEND_LAUNCH_BLOCKING=1)
def test_launch_blocking_pins_it_to_its_op():
    with pytest.raises(RuntimeError, match=r"aten::tanh: waiting for aclnnTanh.*injected"):
        torch.ones(2, device="npu").tanh()


@two_devices
def test_a_lost_device_spares_the_others():
    x, event = torch.ones(2, device="npu:1"), torch.npu.current_stream(1).record_event()
    with sim.lose_device(1):
        for use in (x.tanh, x.cpu, event.synchronize, lambda: x.to("npu:0"), lambda: x.new_empty(64 << 20)):
            with pytest.raises(RuntimeError, match=r"507899.*device 1 is lost"):
                use()
        assert torch.ones(2, device="npu:0").sum().item() == 2
    assert x.tolist() == [1, 1]


@ours_first
def test_by_variable_and_exit_with_a_lost_device(client):
    def program():
        x = torch.ones(2, device="npu")
        x.tanh()
        with pytest.raises(RuntimeError, match="injected"):
            x.tanh()
        with pytest.raises(RuntimeError):
            torch.ones(2, device="npu:1").cpu()

    run_function(program, client=client, NPU_SIM_FAULT="operator=aclnnTanh@2*1, device=1@2", TASK_QUEUE_ENABLE=0)


@in_a_fresh_process(client="torch_npu")
def test_an_allocation_under_torch_npu():
    x = torch.ones(2, device="npu")
    with sim.fail_allocation(), pytest.raises(RuntimeError, match="out of memory"):
        torch.empty(32 << 20, device="npu")
    assert torch.ones(32 << 20, device="npu").max().item() == 1 and x.tolist() == [1, 1]


@pytest.mark.parametrize(
    "fault", [sim.fail_operator("add"), sim.fail_allocation(0), sim.delay_collective(-1), sim.lose_device(64)]
)
def test_bad_faults(fault):
    with pytest.raises(ValueError, match="it accepts allocation"), fault:
        pass


@pytest.mark.parametrize("name", ["aclnnTanhh", "aclnnTanh;a", "aclnntanh"])
def test_a_misspelt_operator_is_refused(name):
    with (
        pytest.raises(ValueError, match=f"'{name}' is neither simulated.*did you mean aclnnTanh"),
        sim.fail_operator(name),
    ):
        pass


def test_and_so_it_is_in_the_variable():
    result = run_function(lambda: torch.ones(1, device="npu"), NPU_SIM_FAULT="kernel=aclnnTanhh", status=1)
    assert "NPU_SIM_FAULT is 'kernel=aclnnTanhh'" in result.stderr
