"""No write is lost, and autograd knows of each."""

import pytest
import torch
from helpers import assert_matches

OTHERS = {
    "_foreach_exp_": lambda ts: (),
    "_foreach_zero_": lambda ts: (),
    "_foreach_floor_": lambda ts: (),
    "_foreach_mul_": lambda ts: (2.0,),
    "_foreach_sub_": lambda ts: ([1.0] * len(ts),),
    "_foreach_add_": lambda ts: ([t.clone() for t in ts],),
    "_foreach_copy_": lambda ts: ([t.clone() for t in ts],),
    "_foreach_addcmul_": lambda ts: ([t.clone() for t in ts], [t.clone() for t in ts]),
}


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("dtypes", [[torch.float32] * 30, [torch.float32, torch.float16]], ids=["uniform", "mixed"])
def test_foreach_ops_count_one_write(name, dtypes):
    tensors = [torch.ones(3, dtype=dtype, device="npu") for dtype in dtypes]
    before = [t._version for t in tensors]
    getattr(torch, name)(tensors, *OTHERS[name](tensors))
    assert [t._version for t in tensors] == [version + 1 for version in before]


def step_with(optimizer):
    def step(weight):
        weight.grad = torch.ones_like(weight)
        optimizer([weight], lr=0.1, fused=True).step()

    return step


def unscale(weight):
    found, scale = torch.zeros(1, device="npu"), torch.full((1,), 0.5, device="npu")
    torch._amp_foreach_non_finite_check_and_unscale_([weight], found, scale)


def adagrad_on_the_fallback(weight):
    ones = lambda: [torch.ones_like(weight)]  # noqa: E731
    options = {"lr": 0.1, "lr_decay": 0.0, "weight_decay": 0.0, "eps": 1e-8, "maximize": False}
    torch._fused_adagrad_([weight], ones(), ones(), [torch.ones((), device="npu")], **options)


@pytest.mark.parametrize(
    "write",
    [
        lambda weight: torch._foreach_mul_([weight], 2),
        *map(step_with, [torch.optim.AdamW, torch.optim.Adam, torch.optim.SGD]),
        unscale,
        adagrad_on_the_fallback,
    ],
)
def test_backward_notices_a_write_to_a_list(write, fallback):
    weight = torch.ones(3, device="npu", requires_grad=True)
    loss = weight.square().sum()
    with torch.no_grad():
        write(weight)
    assert weight.tolist() != [1] * 3
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_cpu_scalar_is_no_output():
    grads, one = [torch.tensor([float("inf")], device="npu")], torch.ones((), device="npu")
    with pytest.raises(RuntimeError, match="two devices, npu:0 and cpu"):
        torch._amp_foreach_non_finite_check_and_unscale_(grads, torch.zeros(()), one)
    with pytest.raises(RuntimeError, match="two devices, npu:0 and cpu"):
        torch._amp_update_scale_(one, torch.zeros((), dtype=torch.int32), one, 2.0, 0.5, 10)


@pytest.mark.parametrize("view", [torch.conj, torch._neg_view, lambda t: torch._neg_view(t.mH)])
@pytest.mark.parametrize(
    "write",
    [
        lambda out, a: torch.mm(a, a, out=out),
        lambda out, a: out.addmm_(a, a),
        lambda out, a: torch.bmm(a[None], a[None], out=out[None]),
        lambda out, a: torch.linalg.solve_triangular(a, a, upper=True, out=out),
        lambda out, a: torch.linalg.lu_factor(a, out=(out, a.new_empty(2, dtype=torch.int32))),
        lambda out, a: torch.ops.aten._copy_from_and_resize(a.cpu(), out) if out.is_npu else out.copy_(a),
    ],
)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_writes_reach_lazy_views(view, write, dtype, fallback):
    a = torch.tensor([[1j, 2], [3, 4j]], dtype=dtype)
    out = view((a + 1).npu())
    expected = out.cpu().resolve_conj().resolve_neg()
    write(out, a.npu())
    write(expected, a)
    assert_matches(out, expected)


@pytest.mark.parametrize(
    "select",
    [
        lambda x: [x.nonzero()],
        lambda x: [x.masked_select(x > 0)],
        lambda x: x.unique(return_counts=True),
        lambda x: x.unique(dim=0, return_counts=True),
        lambda x: x.unique_consecutive(return_counts=True),
    ],
)
def test_results_that_depend_on_data_keep_no_spare_storage(select):
    x = torch.zeros(500, 4)
    x[3, 1] = x[400, 2] = 1
    for result, expected in zip(select(x.npu()), select(x), strict=True):
        assert_matches(result, expected)
        assert result.untyped_storage().nbytes() == result.nbytes


def test_where_updates_an_operand_with_no_copy_of_it():
    values = torch.arange(1 << 16).float()
    on_npu, mask = values.npu(), (values % 3 == 0).npu()
    torch.npu.reset_peak_memory_stats()
    assert torch.where(mask, torch.tensor(-1.0), on_npu, out=on_npu) is on_npu
    assert torch.npu.max_memory_allocated() - torch.npu.memory_allocated() < on_npu.nbytes
    assert torch.equal(on_npu.cpu(), values.masked_fill(values % 3 == 0, -1))
    resized = torch.where(mask, on_npu, on_npu, out=torch.empty(0, device="npu"))
    assert torch.equal(resized, on_npu)
