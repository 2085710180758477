"""With a chip named by a flag, this backend refuses what Huawei's torch_npu refuses, and nothing that it accepts."""

import json
import re

import pytest
import torch
from helpers import OURS, ROOT, run_client, run_function, runs_under, torch_npu

from npu_tools._simulator import chips

pytestmark = pytest.mark.simulator
CHIP = ["--chip", "910B"]
# Entries that the wheel cannot run in some dtype, and that have no check.
LET_THROUGH = {
    r"fft\..*|istft": "the wheel uses matmul, but on a card it may use a library that is not simulated",
}
# No sample of PyTorch's breaks the limits on these. They are tested below, or in test_wheel_channels_last.py.
NOT_SAMPLED = {"aten::contiguous", "aten::resize_as_", "aten::_fused_sgd_", "aten::_fused_sgd_.tensor_lr"}


def refused(client, program, *arguments, flags=CHIP):
    # torch_npu's queue would end the process at the first error.
    command = [ROOT / "test/programs" / program, *arguments]
    return json.loads(
        run_client(
            client, *command, flags=flags, TASK_QUEUE_ENABLE=0, NPU_BACKEND_FALLBACK="allow", timeout=900
        ).stdout.splitlines()[-1]
    )


def test_collectives():
    ours, theirs = (refused(client, "collective_limits.py") for client in ("npu_backend", "torch_npu"))
    # torch_npu refuses these only when all the inputs have one size, so they are let through.
    assert set(theirs) ^ set(ours) == {"reduce_scatter from, transposed", "reduce_scatter from, channels last"}
    assert "input_tensors is float32[2, 2, 4, 2] with strides [32, 16, 4, 2], but" in ours["all_gather from, strided"]


def compare_operators(entries, chip):
    """Returns the samples that our checks refuse, and the entries in which the wheel meets a limit and we do not."""
    ours, theirs = (
        refused(client, "operator_limits.py", entries, flags=["--chip", chip])
        for client in ("npu_backend", "torch_npu")
    )
    checked = {case: error for case, error in ours.items() if "refused by the torch_npu package" in error}
    assert [case for case in checked if case not in theirs] == []
    missed = {case.split()[0] for case, error in theirs.items() if "refused by the" in error and case not in ours}
    return checked, missed


@pytest.mark.parametrize("chip", ["910B", pytest.param("910C", marks=pytest.mark.slow)])
def test_each_check_of_an_op_is_the_wheels(chip):
    entries = r"^(to|isclose|linalg.svd|matmul|mv|normal|randn|repeat_interleave)$"
    entries += r"|\.(celu|kl_div|l1_loss|prelu|rrelu|soft_margin_loss)$"
    checked, missed = compare_operators(entries, chip)
    ops = {error.split()[0] for error in checked.values()}
    assert ops | NOT_SAMPLED == {name for name in chips.operators() if name.startswith("aten::")} and missed == set()
    assert "randn complex32 0" in checked


@pytest.mark.slow
def test_every_entry_in_every_dtype():
    missed = compare_operators("", "910B")[1]
    assert [entry for entry in missed if not re.fullmatch("|".join(LET_THROUGH), entry)] == []


@runs_under("--chip 910B")
def test_a_stream_does_not_tell_its_priority():
    stream = torch.npu.Stream(priority=-1)
    with pytest.raises(RuntimeError, match="priorit"):
        _ = stream.priority
    with pytest.raises(RuntimeError, match="priority_range"):
        stream.priority_range()


@runs_under("--chip 910B")
@pytest.mark.parametrize("lr_is_a_tensor", [False, True])
def test_fused_sgd_needs_a_momentum(lr_is_a_tensor):
    if torch_npu.__version__.startswith("2.10."):
        pytest.skip("torch_npu 2.10 has no fused SGD")
    weight = torch.ones(2, device="npu", requires_grad=True)
    weight.grad = torch.ones_like(weight)
    lr = torch.tensor(0.5, device="npu") if lr_is_a_tensor else 0.5
    with pytest.raises(RuntimeError, match=r"momentum (must be positive|is 0)"):
        torch.optim.SGD([weight], lr=lr, fused=True).step()
    torch.optim.SGD([weight], lr=lr, momentum=0.9, fused=True).step()
    assert weight.tolist() == [0.5, 0.5]


@runs_under("--chip 910B", clients=OURS)
def test_checked_ops_still_train_and_compile():
    def loss(x):
        return torch.nn.functional.l1_loss(x.repeat_interleave(2).half().float(), torch.zeros(4, device="npu"))

    x = torch.tensor([1.0, -2], device="npu", requires_grad=True)
    for function in (loss, torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)):
        assert torch.autograd.grad(function(x), x)[0].tolist() == [0.5, -0.5]
    with torch.inference_mode(), pytest.raises(RuntimeError, match="refused by the torch_npu package"):
        x.double().repeat_interleave(2)


def test_a_refusal_is_in_the_summary_and_raises_only_with_the_flag():
    def program():
        torch.distributed.init_process_group("hccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
        torch.distributed.all_reduce(torch.ones(4).npu()[::2])

    for options in ({"flags": CHIP, "status": 1}, {"NPU_SIM_CHIP": "910B"}):
        summary = run_function(program, client="npu_backend", **options).stderr.partition("- npu-backend -")[2]
        assert "a 910B would refuse c10d::allreduce_" in summary and "FAIL on a 910B" in summary
