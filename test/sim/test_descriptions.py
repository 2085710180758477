"""The values of kernels that ATen alone would get wrong."""

import pytest
import torch
from helpers import THEIRS, assert_matches, runs_under
from torch.nn import functional as F

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: torch.add(a, b, alpha=0.3),
        lambda a, b: torch.sub(a, b, alpha=0.3),
        lambda a, b: a.clone().add_(b, alpha=0.3),
        lambda a, b: torch.add(a, 0.7, alpha=3.3),
        lambda a, b: torch._foreach_add([a], [b], alpha=0.3)[0],
        lambda a, b: a.index_add(0, torch.zeros_like(a, dtype=torch.long), b),
        lambda a, b: a.scatter_add(0, torch.zeros_like(a, dtype=torch.long), b),
        lambda a, b: a.clone().index_put_([torch.zeros_like(a, dtype=torch.long)], b, accumulate=True),
    ],
)
def test_half_precision_rounds_once_in_every_element(function, dtype):
    a, b = torch.randn(2, 61).to(dtype)
    assert_matches(function(a.npu(), b.npu()), function(a.float(), b.float()).to(dtype), rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(1, 3, 4, 5), (1, 3, 2, 4, 5), (2, 3, 1, 1), (2, 1, 4, 5), (1, 3, 1, 5)])
@pytest.mark.parametrize("input_last", [False, True])
@pytest.mark.parametrize("kind", ["batch", "instance", "group"])
def test_norm_gradients_whatever_the_strides_of_a_dimension_of_one(shape, input_last, kind):
    x, grad = torch.randn(2, *shape)
    dims = {"batch": [0], "instance": [], "group": [1]}[kind] + list(range(2, x.dim()))
    if x.numel() == x.sum(dims).numel():
        pytest.skip("one value for each statistic is an error")
    norm = {
        "batch": lambda x: F.batch_norm(x, None, None, training=True),
        "instance": F.instance_norm,
        "group": lambda x: F.group_norm(x, 1),
    }[kind]
    by_hand = lambda x: (x - x.mean(dims, True)) / (x.var(dims, False, True) + 1e-5).sqrt()  # noqa: E731
    channels_last = lambda t: t.movedim(1, -1).contiguous().movedim(-1, 1)  # noqa: E731

    def gradient(function, x, grad):
        x = (channels_last(x) if input_last else x.clone()).requires_grad_()
        return torch.autograd.grad(function(x), x, channels_last(grad))[0]

    assert_matches(gradient(norm, x.npu(), grad.npu()), gradient(by_hand, x, grad), rtol=1e-3, atol=1e-3)


def test_positions_that_aten_trusts_are_checked():
    counts = torch.tensor([100000, -99999], device="npu")
    with pytest.raises(RuntimeError, match="negative"):
        torch.repeat_interleave(torch.ones(2, device="npu"), counts, output_size=1).cpu()
    scores = torch.randn(5, 1, 3, device="npu").log_softmax(2)
    with pytest.raises(RuntimeError, match="out of range for 3 classes"):
        F.ctc_loss(scores, torch.tensor([[1, 1 << 40]], device="npu"), [5], [2]).cpu()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_the_lowest_integer_over_minus_one_wraps(dtype):
    lowest = torch.iinfo(dtype).min
    x = torch.tensor([lowest, 7, -7], dtype=dtype, device="npu")
    assert x.div(x.new_tensor([-1, -1, 2]), rounding_mode="trunc").tolist() == [lowest, -7, -3]
    assert x.div(-1, rounding_mode="trunc").tolist() == [lowest, -7, 7]


def test_a_half_precision_product_takes_no_device_memory_but_its_result():
    a = torch.ones(512, 512, dtype=torch.bfloat16, device="npu")
    for product in (lambda: a @ a, lambda: F.conv1d(a[None], a[:, :, None]), lambda: torch.addmm(a, a, a)):
        torch.npu.reset_peak_memory_stats()
        result = product()
        assert torch.npu.max_memory_allocated() == torch.npu.memory_allocated()
        assert result.min().item() >= 512
        del result


@runs_under(clients=THEIRS)
@pytest.mark.filterwarnings("ignore")  # it warns of each conversion that it makes
def test_calls_that_only_torch_npu_makes():
    for dtype in (torch.half, torch.bfloat16):
        drawn = torch.empty(100_000, dtype=dtype, device="npu").random_(0, 4096).cpu()
        assert 4000 < drawn.max() < 4096

    x, weight = torch.randn(2, 3, 6, 6), torch.randn(4, 3, 3, 3)
    convolve = torch.ops.aten.convolution_overrideable
    padded = convolve(x.npu(), weight.npu(), None, [1, 1], [1] * 4, [1, 1], False, [0, 0], 1)
    torch.testing.assert_close(padded.cpu(), torch.conv2d(x, weight, padding=1), rtol=1e-4, atol=1e-4)

    point = torch.tensor([[1.0, 0]]).half().npu().requires_grad_()
    torch.cdist(point, torch.tensor([[-1e-4, 0.5]]).half().npu(), float("inf")).sum().backward()
    assert point.grad.tolist() == [[1, 0]]

    rows = torch.tensor([[1.0, 2, 0, 3], [0, 5, 0, 0]])
    torch.testing.assert_close(rows.npu().renorm(0, 0, 1.5).cpu(), rows * torch.tensor([[0.5], [1]]))
    assert torch.nn.functional.hardsigmoid(torch.tensor([-4, 0, 4], dtype=torch.int32).npu()).tolist() == [0, 0, 1]
