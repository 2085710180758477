"""The operator table, judged by PyTorch's OpInfo database and by torch_npu."""

import json
import random
import re
import sys

import pytest
import torch
from conformance.sweep import sweep, unexplained
from helpers import ROOT, assert_matches, run, run_client

# Operators that our backend calls and that torch_npu cannot be made to call, each with the reason.
NOT_THROUGH_TORCH_NPU = {
    "aclRfft1D": "op-plugin has a kernel for fft_rfft that calls it, but does not register that kernel",
    "aclnnFakeQuantPerChannelAffineCachemask": "op-plugin registers its kernel only for torch 2.1 and 2.2",
    "aclnnFakeQuantPerTensorAffineCachemask": "op-plugin registers its kernel only for torch 2.1 and 2.2",
    "aclnnUnfoldGrad": "torch_npu calls it from toolkit 8.3.RC1 on, and the simulator reports 8.2.RC1",
}


def entries():
    from conformance.checks import CHECKS, ENTRIES

    return list(CHECKS), list(ENTRIES)


def operators_checked(client, tmp_path):
    """Runs the sweep and the hand-written programs. Returns the operators called by whatever matched the CPU."""
    checks = ["float32", "gradients"] if client == "torch_npu" else ["float32"]
    results = sweep(client, [(check, entry) for check in checks for entry in entries()[1]])
    assert unexplained(client, results) == []
    passed = [result for result in results if result["status"] == "pass"]
    assert sum(result["check"] == "float32" for result in passed) >= {"npu_backend": 500, "torch_npu": 450}[client]

    trace = tmp_path / f"{client}.jsonl"
    for program in ("more_operators.py", "fused_operators.py"):
        # This switch has torch_npu choose the variants of GELU and max pooling that have PyTorch's semantics.
        run_client(client, ROOT / "test/programs" / program, NPU_SIM_TRACE=trace, TORCH_NPU_USE_COMPATIBLE_IMPL=1)
    traced = {call["call"] for call in map(json.loads, trace.read_text().splitlines()) if "args" in call}
    return {name for name in traced if "GetWorkspaceSize" not in name}.union(
        *(result["operators"] for result in passed)
    )


@pytest.mark.simulator
def test_every_operator_is_also_checked_through_torch_npu(tmp_path):
    ours, theirs = (operators_checked(client, tmp_path) for client in ("npu_backend", "torch_npu"))
    sources = "".join(path.read_text() for path in (ROOT / "csrc/ops").rglob("*.*") if path.name != "launch.h")
    in_source = set(re.findall(r"(?:NPU_LAUNCH\(\s*|\b(?=aclnn\w+\())(acl\w+)", sources))
    assert len(ours) > 300 and ours <= in_source
    assert in_source - theirs == set(NOT_THROUGH_TORCH_NPU)


@pytest.mark.simulator
def test_a_slice_of_the_other_checks():
    checks, names = entries()
    choose = random.Random(0).sample
    jobs = [(check, name) for check in checks[1:] for name in choose(names, 50)]
    assert unexplained("npu_backend", sweep("npu_backend", jobs)) == []


def test_the_docs_list_the_operators():
    page = ROOT / "docs/operators.md"
    listing = run(sys.executable, "-m", "opgen.listing", ROOT / "csrc/ops", cwd=ROOT / "tools").stdout
    assert listing in page.read_text(), "run `make docs`"


def test_a_refused_dtype_falls_back_and_says_why(fallback, monkeypatch):
    x = torch.randn(1, 1, 3, 3, dtype=torch.float64)
    assert_matches(x[0, 0].npu() @ x[0, 0].npu(), x[0, 0] @ x[0, 0])
    weight = x.npu().requires_grad_()
    torch.conv2d(x.npu(), weight).sum().backward()
    assert_matches(weight.grad, x)
    assert fallback() == {"aten::mm": 1, "aten::convolution": 1, "aten::convolution_backward": 1}
    monkeypatch.setenv("NPU_BACKEND_FALLBACK", "error")
    with pytest.raises(NotImplementedError, match=r"aten::mm cannot run.*aclnnMmGetWorkspaceSize.*161002.*float64"):
        x[0, 0].npu() @ x[0, 0].npu()


@pytest.mark.simulator
@pytest.mark.parametrize("bad", [4, -5])
def test_an_index_out_of_range_is_an_error_and_no_stray_write(bad):
    memory = torch.zeros(12, device="npu")
    x, index, one = memory[4:8], torch.tensor([bad]).npu(), torch.ones(1).npu()
    for use in (
        lambda: x[index],
        lambda: x.index_put_((index,), one),
        lambda: x.index_add_(0, index, one),
        lambda: x.index_fill_(0, index, 1),
        lambda: x.index_copy_(0, index, one),
        lambda: x.scatter_(0, index, 1),
        lambda: x.gather(0, index),
        lambda: x.put_(index, one),
        lambda: torch.embedding(x[:, None], index),
        lambda: torch.ops.aten.embedding_dense_backward(one[None], index, 4, -1, False),
        lambda: torch.nn.functional.nll_loss(x[None], index),
        lambda: torch.nn.functional.max_unpool1d(one[None], index[None], 4),
    ):
        with pytest.raises(RuntimeError, match=r"aten::\w+.*aclnn\w+ failed with status 507015.*(out of|invalid)"):
            use()
    assert memory.tolist() == [0] * 12


def test_more_than_two_billion_elements():
    count = 2**31 + 5
    x = torch.ones(count, dtype=torch.int8, device="npu")
    x[-1] = 3
    assert x.add_(1).max().item() == 4
    assert torch.empty_like(x).copy_(x)[-2:].tolist() == [2, 4]
    del x
    torch.npu.empty_cache()


def test_long_causal_attention():
    q = torch.randn(1, 2, 2100, 8, requires_grad=True)
    results = []
    for x in (q, q.npu()):
        y = torch.nn.functional.scaled_dot_product_attention(x, x[:, :1], x[:, 1:], is_causal=True, enable_gqa=True)
        results.append((y.detach().cpu(), *torch.autograd.grad(y.square().sum(), q)))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)
