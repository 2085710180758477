"""The operator table: its listing, refusals, bad indices and large tensors."""

import sys

import pytest
import torch
from helpers import OURS, ROOT, assert_matches, only_torch_2_13, run, runs_under


@only_torch_2_13("the page lists the ops of torch 2.13")
def test_the_docs_list_the_operators():
    page = ROOT / "docs/operators.md"
    listing = run(sys.executable, "-m", "opgen.listing", ROOT / "csrc/ops", cwd=ROOT / "tools").stdout
    assert listing in page.read_text(), "run `make docs`"


@runs_under(clients=OURS, NPU_SIM_CHIP="910B")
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
        with pytest.raises(RuntimeError, match=r"aten::\w+.*aclnn\w+ failed with status 5070[13]5.*(out of|invalid)"):
            use()
    assert memory.tolist() == [0] * 12


@pytest.mark.slow  # and takes over 4 GB of host memory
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
