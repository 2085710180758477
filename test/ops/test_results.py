"""Results that are easy to get nearly right: their last digits, their range, their dtype and their strides."""

import pytest
import torch
from both_devices import on_both, with_gradients
from helpers import assert_matches
from torch.nn import functional as F
from torch.utils import _pytree as pytree

from npu_tools import sim

aten = torch.ops.aten


def half(*values):
    return torch.tensor(values, dtype=torch.half)


def bags(weight, scales=None, count=1, **options):
    """One bag that holds each row `count` times."""
    indices = torch.arange(len(weight), device=weight.device).repeat(count)
    return F.embedding_bag(indices, weight, indices[:1], per_sample_weights=scales, **options)


ZEROS = torch.zeros(4096, dtype=torch.half)
WIDE_INSIDE = {
    "huber sum": (with_gradients(lambda x, y: F.huber_loss(x, y, "sum", 0.1)), ZEROS, ZEROS + 20),
    "huber wide": (with_gradients(lambda x, y: F.huber_loss(x, y, "sum", 1e4)), ZEROS, ZEROS + 0.01),
    "huber float32": (lambda x: F.huber_loss(x, -x, "sum", 1e-3), torch.full([8], 1e38)),
    "std": (lambda x: x.std(1), torch.tensor([[3e19, -3e19], [1e-25, -1e-25]])),
    "std_mean": (lambda x: torch.std_mean(x, correction=0.5), torch.tensor([3e38, 3e38, 2e38])),
    "var_mean": (lambda x: torch.var_mean(x)[1], torch.tensor([3e38, 3e38])),
    "var": (lambda x: x.var(correction=-2.5), half(300, -300)),
    "floor_divide": (lambda x: x // 1e5 + x // 0.1, half(-1, 300)),
    "xlog1py": (torch.special.xlog1py, half(6e4), half(1e-4)),
    "weight norm": (with_gradients(lambda v, g: torch._weight_norm(v, g, 0)), half([300, 400]), half([1000])),
    "bag mean": (with_gradients(lambda w: bags(w, count=70000, mode="mean")), half([1, 2])),
    "bag weights": (with_gradients(lambda w, s: bags(w, s, mode="sum")), half([-6e4, 6e4]), half(0.5)),
    "sparse mm": (lambda a, b: a.to_sparse() @ b, half([300, 300]), half([300], [-299])),
    "qkv": (
        lambda x, b: aten._transform_bias_rescale_qkv(x, b, 1)[0],
        ZEROS[:48].view(1, 1, 48) + 6e4,
        ZEROS[:48] + 6e4,
    ),
}


@pytest.mark.parametrize("case", WIDE_INSIDE)
def test_no_step_is_narrower_than_the_result_needs(case):
    function, *inputs = WIDE_INSIDE[case]
    actual = pytree.tree_leaves(function(*(x.npu() for x in inputs)))
    for a, e in zip(actual, pytree.tree_leaves(function(*(x.double() for x in inputs))), strict=True):
        assert a.dtype == inputs[0].dtype and a.isfinite().all()
        assert_matches(a, e.to(a.dtype), rtol=2e-3, atol=0)


def test_log_normal_rounds_once():
    # Half precision has steps of 1/128 near 9, which would leave a handful of different results.
    assert len(torch.empty(4096, dtype=torch.half, device="npu").log_normal_(9, 0.01).unique()) > 40


@pytest.mark.parametrize("scale", [1.7, 0.3, 1.1, 2.05, 1.5])
@pytest.mark.parametrize("shape", [(1, 2, 70), (1, 2, 10), (1, 2, 70, 90), (2, 4, 20, 30)])
def test_nearest_upsampling_picks_the_pixels_of_the_cpu(scale, shape):
    for a, e in on_both(with_gradients(lambda x: F.interpolate(x, scale_factor=scale)), torch.randn(shape)):
        assert_matches(a, e, rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: F.smooth_l1_loss(x, y, beta=0.7),
        lambda x, y: F.smooth_l1_loss(x, y, reduction="none", beta=1e-60),
        lambda x, y: F.huber_loss(x, y, delta=0.7),
        lambda x, y: torch.cdist(x, y, 1.7),
        lambda x, y: torch.cdist(x, y, 2.7),
        lambda x, y: torch.pdist(x - y, 1.7),
    ],
)
def test_float64_keeps_every_digit_of_a_number(function):
    for a, e in on_both(with_gradients(function), *torch.randn(2, 5, 4, dtype=torch.double)):
        assert_matches(a, e, rtol=1e-12, atol=1e-13)


@pytest.mark.usefixtures("fallback")  # a chip may refuse float64
def test_and_so_does_normal():
    x = torch.empty(4000, dtype=torch.double, device="npu")
    assert (x.normal_(1e10 + 0.5, 1e-3).cpu() - 1e10).mean().item() == pytest.approx(0.5, abs=1e-4)
    assert (x.normal_(0, 1e-60).cpu() * 1e60).std().item() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("optimizer", [torch.optim.Adam, torch.optim.AdamW])
@pytest.mark.parametrize(("dtype", "beta", "tolerance"), [(torch.double, 0.999, 1e-12), (torch.float, 1 - 1e-8, 1e-5)])
def test_and_so_does_fused_adam(optimizer, dtype, beta, tolerance):
    def train(x, grads, fused):
        steps = optimizer([x], 0.1, (0.9, beta), weight_decay=0.1, amsgrad=True, maximize=True, fused=fused)
        for grad in grads:
            x.grad = grad
            steps.step()
        return x

    x, grads = torch.randn(6, dtype=dtype), torch.randn(3, 6, dtype=dtype)
    assert_matches(train(x.npu(), grads.npu(), True), train(x, grads, False), rtol=tolerance, atol=tolerance)


def batch_norm(x):
    return F.batch_norm(x, None, None, training=True)


LAYOUTS = {
    "batch_norm": (4, batch_norm),
    "batch_norm 1d": (3, batch_norm),
    "group_norm": (4, lambda x: F.group_norm(x, 2)),
    "max_pool1d": (3, lambda x: F.max_pool1d(x, 2)),
    "max_pool3d": (5, lambda x: F.max_pool3d_with_indices(x, 2)),
    "adaptive_avg_pool3d": (5, lambda x: F.adaptive_avg_pool3d(x, 2)),
    "pad 2d": (4, lambda x: [F.pad(x, (1, 1, 1, 0), mode) for mode in ("reflect", "replicate")]),
    "pad 3d": (5, lambda x: [F.pad(x, (1, 1, 1, 0, 0, 1), mode) for mode in ("reflect", "replicate")]),
    "roll": (4, lambda x: [x.roll(1, 2), x.roll((1, 2), (0, 1)), x.roll(3)]),
    "channel_shuffle": (4, lambda x: F.channel_shuffle(x, 2)),
    "losses": (3, lambda x: [f(x, x / 2, reduction="none") for f in (F.mse_loss, F.smooth_l1_loss, F.huber_loss)]),
    "binary_cross_entropy": (3, lambda x: F.binary_cross_entropy(x, x / 2, reduction="none")),
    "nonzero": (3, lambda x: (x > 0.5).nonzero()),
    "unique": (3, lambda x: [x.unique(dim=1), x.unique_consecutive(dim=2)]),
    "angle": (3, lambda x: [x.angle(), (x * 1j).angle()]),
    "nan_to_num": (3, lambda x: x.double().nan_to_num()),
    "resized out": (3, lambda x: torch.where(x > 0.5, x, -x, out=x.new_empty(0))),
}


@pytest.mark.parametrize("case", LAYOUTS)
@pytest.mark.parametrize("order", ["contiguous", "channels last", "channels first", "reversed"])
def test_strides_are_those_of_the_cpu(case, order):
    rank, function = LAYOUTS[case]
    dims = list(range(rank))
    orders = {"channels last": [0, *dims[2:], 1], "channels first": [*dims[1:], 0], "reversed": dims[::-1]}
    x = torch.empty_permuted((3, 4, 5, 6, 7)[:rank], orders.get(order, dims)).uniform_()
    for a, e in on_both(function, x):
        assert_matches(a, e, rtol=1e-4, atol=1e-4)
        assert a.stride() == e.stride()


def test_a_volume_with_no_batch_keeps_its_channels_last():
    for a, e in on_both(lambda x: F.max_pool3d_with_indices(x, 2), torch.randn(4, 5, 6, 3).movedim(-1, 0)):
        assert_matches(a, e)
        assert a.stride() == e.stride()


@pytest.mark.parametrize("function", [torch.fft.fftn, torch.fft.rfftn, torch.fft.irfftn])
@pytest.mark.parametrize("dim", [(0,), (1,), (2, 0), (0, 1, 2)])
def test_transforms_have_the_strides_that_the_compiler_expects(function, dim):
    x = torch.randn(6, 4, 5).permute(1, 2, 0)
    x = x if function is torch.fft.rfftn else x * 1j
    assert_matches(function(x.npu(), dim=dim), function(x, dim=dim), rtol=1e-4, atol=1e-4)
    if torch.backends.mkl.is_available():  # the CPU's other library lays results out in another way
        assert function(x.npu(), dim=dim).stride() == function(x, dim=dim).stride()


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("dtype", [torch.half, torch.float, torch.double])
def test_solve_triangular_has_the_dtype_of_the_matrix(left, dtype):
    a, b = torch.rand(2, 3, 3) + torch.eye(3), torch.randn(2, 3, 3).to(dtype)
    [(actual, expected)] = on_both(lambda a, b: torch.linalg.solve_triangular(a, b, upper=True, left=left), a, b)
    assert_matches(actual, expected)
    assert actual.stride() == expected.stride()


def first(x):
    return x.new_zeros(2, dtype=torch.long)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, out: torch.take(x, first(x), out=out),
        lambda x, out: torch.index_select(x, 0, first(x), out=out),
        lambda x, out: torch.masked_select(x, x > 0, out=out),
        lambda x, out: torch.nonzero(x, out=out),
        lambda x, out: torch.median(x, 0, out=(out, first(x))),
        lambda x, out: torch.kthvalue(x, 1, out=(out, first(x))),
        lambda x, out: torch.where(x > 0, x, x, out=out),
        lambda x, out: torch.searchsorted(x, x, out=out),
        lambda x, out: torch.multinomial(x, 1, out=out),
        lambda x, out: torch.nan_to_num(x, out=out),
        lambda x, out: torch.conj_physical(x, out=out),
        lambda x, out: torch.nansum(x, 0, dtype=torch.float, out=out),
    ],
)
def test_an_output_of_another_dtype_is_refused_as_on_the_cpu(function):
    for device in ("cpu", "npu"):
        with pytest.raises(RuntimeError, match=r"(?i)type|double"):
            function(torch.ones(2, 2, device=device), torch.empty(0, dtype=torch.double, device=device))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, out: torch.nansum(x, 0, out=out),
        lambda x, out: torch.var(x, 1, out=out),
        lambda x, out: torch.std(x, 1, out=out),
        lambda x, out: torch.max(x, out=out),
        lambda x, out: torch.angle(x, out=out),
        lambda x, out: aten.huber_loss.out(x, x, 0, 1.0, out=out),
        lambda x, out: aten.mse_loss.out(x, x, 0, out=out),
    ],
)
def test_or_else_is_written_as_on_the_cpu(function):
    [(actual, expected)] = on_both(function, half([4e4, 1], [4e4, 2]), torch.empty(0))
    assert_matches(actual, expected)


def test_conj_physical_in_place():
    x = torch.randn(3, 2, dtype=torch.cfloat)
    assert_matches(x.npu().t().conj_physical_(), x.t().conj_physical())


def test_rrelu_resizes_its_output():
    x = torch.randn(20, device="npu")
    noise, out = torch.empty_like(x), x.new_empty(0)
    aten.rrelu_with_noise.out(x, noise, 0.1, 0.3, True, out=out)
    assert_matches(out, (x * noise).cpu())


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("dtype", [torch.float, torch.cfloat])
def test_cholesky_says_where_it_broke_down(upper, dtype):
    x = torch.randn(3, 4, 4, dtype=dtype)
    x = x @ x.mH + torch.eye(4)
    x[1, 2, 2] = x[2, 0, 0] = -1
    (factor, expected), (info, _) = on_both(lambda x: tuple(torch.linalg.cholesky_ex(x, upper=upper)), x)
    assert info.tolist() == [0, 3, 1]
    assert_matches(factor[0], expected[0])
    for function in (torch.linalg.cholesky, lambda x: torch.linalg.cholesky_ex(x, check_errors=True)):
        with pytest.raises(torch.linalg.LinAlgError, match=r"Batch element 1.*minor of order 3"):
            function(x.npu())


def test_cholesky_of_a_singular_matrix_is_no_device_error():
    for x in torch.randn(30, 6, 4):
        assert torch.linalg.cholesky_ex((x @ x.t()).npu()).info.item() in (0, 5, 6)


@pytest.mark.simulator
@pytest.mark.parametrize("times", [1, None])
def test_cholesky_hides_no_fault(fallback, times):
    with sim.fail_operator("aclnnLinalgCholesky", times=times), pytest.raises(RuntimeError, match="Cholesky failed"):
        torch.linalg.cholesky(torch.eye(3, device="npu"))
    assert fallback() == {}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[0].dot(x[0, 1:]), "inconsistent tensor size"),
        (lambda x: x[0].vdot(x[0, 1:]), "inconsistent tensor size"),
        (lambda x: aten._cdist_forward(x, x[:, 1:], 1.0, None), "same number of columns"),
        (lambda x: F.smooth_l1_loss(x, x, beta=-1.0), "negative"),
        (lambda x: x.index_put_((x < 0,), x.new_ones(2)), "shape mismatch"),
    ],
)
def test_a_wrong_call_is_an_error_and_no_fallback(fallback, function, message):
    with pytest.raises(RuntimeError, match=message):
        function(torch.ones(3, 3, device="npu"))
    assert fallback() == {}
