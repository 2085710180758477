"""Faults that users of torch_npu and of other PrivateUse1 backends have reported.

Those of ranks that disagree (vllm-project/speculators#1116) and of a late rank (Ascend/pytorch#62 and
modelscope/ms-swift#8281) are in test_distributed.py.
"""

import importlib
import os

import pytest
import torch
from helpers import (
    OURS,
    THEIRS,
    assert_matches,
    in_a_fresh_process,
    run_client,
    run_function,
    runs_under,
)
from torch.nn import functional as F


def test_attention_on_strided_inputs():
    """torch-spyre/torch-spyre#4331"""
    x = torch.randn(3, 2, 5, 4, 8)
    assert_matches(*(F.scaled_dot_product_attention(*t.transpose(2, 3)) for t in (x.npu(), x)))


def test_unfold_aliases_and_repeat_is_right():
    """flagos-ai/Torch-FL#51"""
    x = torch.arange(4.0).npu()
    assert_matches(x.repeat(2, 3), x.cpu().repeat(2, 3))
    x.unfold(0, 2, 2)[1].fill_(9)
    assert x.tolist() == [0, 1, 9, 9]


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_layers(kind):
    """microsoft/DirectML#677"""
    layer, x = kind(3, 4), torch.randn(5, 2, 3, requires_grad=True)
    results = [(y := layer.to(d)(x.to(d))[0], *torch.autograd.grad(y.sum(), x)) for d in ("cpu", "npu")]
    torch.testing.assert_close(*results, check_device=False)


def test_a_coo_tensor_and_a_sparse_gradient():
    """flagos-ai/Torch-FL#294"""
    x = torch.sparse_coo_tensor([[1]], [2.0], (3,), device="npu", check_invariants=True)
    table = torch.nn.Embedding(3, 1, sparse=True).npu()
    table(torch.tensor([1, 1]).npu()).sum().backward()
    assert x.to_dense().tolist() == table.weight.grad.to_dense()[:, 0].tolist() == [0, 2, 0]


@runs_under(clients=OURS)
@runs_under("--chip 910B", clients=THEIRS)
def test_float64_repeat_interleave_is_refused(client):
    """huggingface/diffusers#10428. This backend composes the op from copies, which have float64."""
    x = torch.randn(2, 2, dtype=torch.float64)
    if client == "npu_backend":
        assert_matches(x.npu().repeat_interleave(2, dim=1), x.repeat_interleave(2, dim=1))
        return
    with pytest.raises(RuntimeError, match=r"float64.*accepts float16, bfloat16, float32"):
        x.npu().repeat_interleave(2, dim=1)


@runs_under("--chip 910B")
def test_complex128_gather_is_refused():
    """vllm-project/vllm-omni#6571"""
    with pytest.raises(RuntimeError, match=r"(?s)161002.*complex128"):
        torch.ones(2, dtype=torch.complex128, device="npu").gather(0, torch.tensor([0]).npu())


def test_float64_stays_float64():
    """safetensors/safetensors#661"""
    x = torch.ones(1, device="npu").double() + 2**-40
    assert x.dtype == torch.float64 and x.item() == 1 + 2**-40


def test_the_scaler_and_promotion():
    """flagos-ai/Torch-FL#135"""
    weight, scaler = torch.ones(1, device="npu", requires_grad=True), torch.amp.GradScaler("npu", init_scale=4)
    scaler.scale(weight * float("inf")).backward()
    scaler.step(torch.optim.SGD([weight], lr=1))
    scaler.update()
    assert (weight.item(), scaler.get_scale(), (weight.half() + weight).dtype) == (1, 2, torch.float32)


@pytest.mark.simulator
@in_a_fresh_process(NPU_SIM_CHECK=1)
def test_an_unfinished_download():
    """verl-project/verl#3222"""
    y = torch.ones(4, device="npu")
    with pytest.raises(RuntimeError, match="unfinished copy"):
        y.to("cpu", non_blocking=True).sum()
    host = y.to("cpu", non_blocking=True)
    torch.npu.synchronize()
    assert host.sum() == 4


@in_a_fresh_process(timeout=60)
def test_fork_after_a_query():
    """vllm-project/vllm-ascend#4502 and tile-ai/tilelang-ascend#1694"""
    for query, outcome in ((torch.npu.is_available, 0), (torch.npu.get_device_name, 1)):
        query()
        if os.fork() == 0:
            try:
                os._exit(int(torch.zeros(1, device="npu").item()))
            except RuntimeError as error:
                os._exit(1 if "spawn" in str(error) else 2)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == outcome


@pytest.mark.simulator
@pytest.mark.parametrize("first", ["torch", "npu_backend", "torch_npu"])
@pytest.mark.parametrize("autoload", ["0", "1"])
def test_any_order_of_imports(first, autoload):
    """torch-spyre/torch-spyre#2925 and flagos-ai/FlagTree#1024. The first import decides all that follows."""
    code = f"import {first}, torch_npu, npu_backend, torch; print(torch.ones(2).npu().sum().item())"
    command = "env", f"TORCH_DEVICE_BACKEND_AUTOLOAD={autoload}", "python", "-c", code
    assert run_client("npu_backend", *command).stdout == "2.0\n"


def test_two_packages_claim_the_device():
    """flagos-ai/Torch-FL#11"""

    def program():
        torch.utils.rename_privateuse1_backend("other")
        importlib.import_module("npu_backend")

    printed = run_function(program, backend=False, status=1, TORCH_DEVICE_BACKEND_AUTOLOAD=0).stderr
    assert "ImportError" in printed and "claimed by a backend named 'other'" in printed


def test_a_missing_library_spares_cpu_work(tmp_path):
    """torch-spyre/torch-spyre#3659"""

    def program():
        torch.ones(2, requires_grad=True).sum().backward()
        with pytest.raises(RuntimeError, match=r"libascendcl\.so"):
            torch.ones(1, device="npu")

    run_function(program, ASCEND_HOME_PATH=tmp_path, NPU_BACKEND_RUNTIME="cann")


def test_tied_weights():
    """pytorch/pytorch#116255"""
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    assert model.to("npu")[1].weight is model[0].weight and model[0].weight.is_npu
