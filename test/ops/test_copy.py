import itertools

import pytest
import torch
from helpers import assert_matches, two_devices
from hypothesis import given
from hypothesis import strategies as st

from npu_tools import sim

DTYPES = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.half, torch.bfloat16, torch.float, torch.double]
PLACES = ["cpu", "pinned", "npu:0", pytest.param("npu:1", marks=two_devices)]
LAYOUTS = {
    "dense": lambda base: base[:12].view(3, 4),
    "transposed": lambda base: base[3:15].view(4, 3).t(),
    "gaps": lambda base: base.view(6, 8)[::2, 1::2],
    "broadcast": lambda base: base[5:9],
    "expanded": lambda base: base[5:9].expand(3, 4),
}


def place(tensor, where):
    return tensor.pin_memory() if where == "pinned" else tensor.to(where, copy=True)


def check_copy(source, target, src_base, dst_base, src_view, dst_view, non_blocking=False):
    moved_src, moved_dst, expected = place(src_base, source), place(dst_base, target), dst_base.clone()
    dst_view(moved_dst).copy_(src_view(moved_src), non_blocking=non_blocking)
    for tensor in (moved_src, moved_dst):
        if tensor.is_npu:
            torch.npu.synchronize(tensor.device)
    dst_view(expected).copy_(src_view(src_base))
    torch.testing.assert_close(moved_dst.cpu(), expected, rtol=0, atol=0)


@pytest.mark.parametrize("non_blocking", [False, True])
@pytest.mark.parametrize("target", PLACES)
@pytest.mark.parametrize("source", PLACES)
def test_layouts_and_dtypes(source, target, non_blocking):
    values = torch.arange(48.0) * 1.25
    pairs = [(torch.float, dtype) for dtype in DTYPES] + [(dtype, torch.half) for dtype in DTYPES]
    for src_view, dst_view, (src_type, dst_type) in itertools.product(
        LAYOUTS.values(), list(LAYOUTS.values())[:3], pairs
    ):
        check_copy(
            source, target, values.to(src_type), torch.ones(48, dtype=dst_type), src_view, dst_view, non_blocking
        )


@pytest.mark.parametrize("target", PLACES)
@pytest.mark.parametrize("source", PLACES)
def test_conjugate_and_negative_bits(source, target):
    bits = [lambda x: x, torch.conj, torch._neg_view, lambda x: torch._neg_view(x.conj())[::1]]
    for src_view, dst_view, dtype in itertools.product(bits, bits, [torch.cfloat, torch.cdouble]):
        check_copy(source, target, torch.randn(6, dtype=torch.cfloat), torch.zeros(6, dtype=dtype), src_view, dst_view)


def test_item_honours_the_bits():
    z = torch.tensor([1 + 2j]).npu().conj()
    assert (z.item(), z.imag.item()) == (1 - 2j, -2)


def test_a_dtype_that_aclnn_lacks_still_moves(fallback):
    x = torch.randn(4, 6).to(torch.float8_e4m3fnuz)
    assert torch.equal(x.npu().t().contiguous().cpu().float(), x.t().float())
    assert fallback() == {}
    assert_matches(x.npu()[:, ::2].float(), x[:, ::2].float())
    assert_matches(x.float().npu().to(x.dtype).float(), x.float())
    assert set(fallback()) == {"aten::copy_"}


def test_errors():
    x = torch.zeros(6, device="npu")
    with pytest.raises(RuntimeError, match="must match the size"):
        x.copy_(torch.zeros(4))
    with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        x.copy_(torch.zeros(2, 6))
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].copy_(x[:-1])
    with pytest.raises(RuntimeError, match="single memory location"):
        x[:1].expand(3).copy_(torch.zeros(3))


def test_interleaved_views_copy_through_the_workspace():
    x = torch.arange(8.0).npu()
    x[2::2].copy_(x[:-2:2])
    assert x.tolist() == [0, 1, 0, 3, 2, 5, 4, 7]


@pytest.mark.simulator
def test_only_a_blocking_copy_waits():
    x, pinned = torch.ones(4, device="npu"), torch.ones(4).pin_memory()
    with sim.trace() as calls:
        x.copy_(pinned, non_blocking=True)
        downloaded = x.half().to("cpu", torch.float, non_blocking=True)
    assert [(c["kind"], c["bytes"]) for c in calls if c["call"] == "aclrtMemcpyAsync"] == [(1, 16), (2, 16)]
    assert not any("Synchronize" in c["call"] for c in calls)
    with sim.trace() as calls:
        x.cpu()
    assert [c["call"] for c in calls] == ["aclrtSynchronizeStreamWithTimeout", "aclrtMemcpy"]
    assert downloaded.is_pinned() and downloaded.tolist() == [1] * 4


STEPS = {
    "transpose": lambda x, n: x.transpose(n % x.dim(), -1),
    "slice": lambda x, n: x[..., n % 2 :: 1 + n % 3],
    "narrow": lambda x, n: x[: 1 + n],
    "unsqueeze": lambda x, n: x.unsqueeze(n % x.dim()) if x.dim() < 6 else x[0],
    "reshape": lambda x, n: x.reshape(-1) if n % 2 else x.flatten().unsqueeze(0),
    "clone": lambda x, n: x.clone(),
    "cast": lambda x, n: x.to([torch.float, torch.int32, torch.double, torch.int64][n % 4]),
    "round trip": lambda x, n: x.cpu().to(x.device, copy=True),
    "add": lambda x, n: torch.add(x, x[:1], alpha=n),
    "add number": lambda x, n: x + n,
    "add in place": lambda x, n: x.add_(x[..., :1].clone()),
    "upload": lambda x, n: x.copy_(torch.arange(x.shape[-1]) * n),
    "fill part": lambda x, n: (x[..., ::2].fill_(n), x)[1],
}


@given(st.lists(st.tuples(st.sampled_from(sorted(STEPS)), st.integers(0, 5)), max_size=8))
def test_random_chains_match_the_cpu(chain):
    base = torch.arange(120.0).view(4, 5, 6)
    expected, actual = [base], [base.npu()]
    for name, n in chain:
        if expected[-1].numel() > 0:
            expected.append(STEPS[name](expected[-1], n))
            actual.append(STEPS[name](actual[-1], n))
    # Every step is compared at the end, so a write has to show through all earlier views.
    for on_npu, on_cpu in zip(actual, expected, strict=True):
        assert_matches(on_npu, on_cpu, rtol=0, atol=0)
