"""The operators that OpInfo's float32 samples do not reach under both clients, against the CPU."""

import pytest
import torch
from helpers import OURS_FIRST, runs_under
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

# This switch has torch_npu choose the variants of GELU and max pooling that have PyTorch's semantics.
pytestmark = runs_under(clients=OURS_FIRST, TORCH_NPU_USE_COMPATIBLE_IMPL=1)


def check(function, *arguments, reference=None):
    moved = tree_map_only(torch.Tensor, lambda t: t.npu(), arguments)
    actual = tree_map_only(torch.Tensor, lambda t: t.detach().cpu(), function(*moved))
    expected = (reference or function)(*tree_map_only(torch.Tensor, torch.clone, arguments))
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_dtype=False)


def with_gradients(function):
    def run(*tensors):
        tensors = [t.detach().requires_grad_() for t in tensors]
        result = function(*tensors)
        return result.detach(), torch.autograd.grad(result.sin().sum(), tensors)

    return run


def test_foreach():
    a, b, c = ([torch.rand(n + 1, 2) * 0.8 + 0.1 for n in range(30)] for _ in range(3))
    numbers = [0.5 + n / 30 for n in range(30)]
    unary = "abs acos asin atan cos cosh erf erfc exp expm1 log log10 log1p log2"
    unary += " neg reciprocal sigmoid sign sin sinh sqrt tan tanh"
    calls = [(name,) for name in unary.split()]
    calls += [
        (name, other)
        for name in ("add", "sub", "mul", "div", "maximum", "minimum", "pow")
        for other in (b, 0.5, numbers)
    ]
    calls += [("lerp", b, c), ("lerp", b, 0.25), ("addcmul", b, c, 2), ("addcdiv", b, c, 2)]
    for name, *rest in calls:
        check(getattr(torch, f"_foreach_{name}"), a, *rest)
        check(lambda first, *rest, name=name: (getattr(torch, f"_foreach_{name}_")(first, *rest), first)[1], a, *rest)
    check(lambda tensors: torch._foreach_norm(tensors, 1), a)
    check(lambda tensors: (torch._foreach_zero_(tensors), tensors)[1], a)


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")  # it has an operator of its own
def test_integers():
    a, b = torch.randint(1, 50, (2, 4, 5))
    for function in (torch.bitwise_or, torch.bitwise_xor, torch.gcd, lambda a, b: a << b % 5, lambda a, b: a >> b % 5):
        check(function, a, b)
    check(lambda a: (a.flatten().bincount(), a.clamp_max(9), a.div(7, rounding_mode="floor"), a // 7), a)
    check(lambda a: (torch.isin(a, 7), torch.isin(7, a), torch.repeat_interleave(a[0])), a)
    check(lambda a: (torch.randperm(9, device=a.device).sort().values, torch.range(1, 4, 0.5, device=a.device)), a)


# torch_npu's own rfft gives one of its steps an output of the wrong size.
@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized since it had shape .1, 5, 8.")
def test_layers():
    x = torch.randn(2, 3, 8, 8)
    check(with_gradients(lambda x: F.gelu(x, approximate="tanh")), x)
    check(with_gradients(lambda x: F.max_pool2d(x, 3, 2, 1)), x)
    check(with_gradients(lambda x: F.interpolate(x, (5, 3), mode="bicubic", antialias=True)), x)
    check(with_gradients(lambda a, b: torch.cdist(a, b, p=3)), x[0], x[1])
    check(lambda grad: torch.ops.aten.unfold_backward(grad, [2, 3, 8], 2, 4, 2), x[..., :3, :4])
    check(lambda x: (torch.inverse(x[0] + 9 * torch.eye(8).to(x.device)), torch.view_as_real(torch.fft.rfft(x))), x)

    def fused_cell(gates, c, bias):
        return torch.cat(torch.ops.aten._thnn_fused_lstm_cell(gates, gates * 2, c, bias, bias)[:2])

    def plain_cell(gates, c, bias):
        i, f, g, o = (gates * 3 + bias * 2).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return torch.cat([o.sigmoid() * c.tanh(), c])

    check(
        with_gradients(fused_cell),
        torch.randn(2, 16),
        torch.randn(2, 4),
        torch.randn(16),
        reference=with_gradients(plain_cell),
    )


def test_sync_batch_norm():
    def in_steps(x, weight, bias, dy):
        means, rstds = map(torch.stack, zip(*(torch.batch_norm_stats(part, 1e-5) for part in x.split(4)), strict=True))
        counts, running = torch.tensor([20.0, 10.0]).npu(), (torch.zeros_like(bias), torch.ones_like(bias))
        mean, rstd = torch.batch_norm_gather_stats_with_counts(x, means, rstds, *running, 0.1, 1e-5, counts)
        *sums, dweight, dbias = torch.batch_norm_backward_reduce(dy, x, mean, rstd, weight, True, True, True)
        dx = torch.batch_norm_backward_elemt(dy, x, mean, rstd, weight, *sums, counts.int())
        return torch.batch_norm_elemt(x, weight, bias, mean, rstd, 1e-5), dx, dweight, dbias, *running

    def at_once(x, weight, bias, dy):
        running = torch.zeros_like(bias), torch.ones_like(bias)
        y = F.batch_norm(x.requires_grad_(), *running, weight.requires_grad_(), bias.requires_grad_(), True)
        return y.detach(), *torch.autograd.grad(y, (x, weight, bias), dy), *running

    check(in_steps, torch.randn(6, 3, 5), *torch.randn(2, 3), torch.randn(6, 3, 5), reference=at_once)


def test_training():
    def steps(kind, fused, **options):
        def run(weight):
            optimizer = kind([weight.requires_grad_()], lr=0.1, weight_decay=0.1, fused=fused, **options)
            scaler = torch.amp.GradScaler(weight.device.type, init_scale=4, growth_interval=2, enabled=not fused)
            for step in range(5):
                optimizer.zero_grad()
                scaler.scale(weight.square().sum() * (torch.inf if step == 1 and not fused else 1)).backward()
                scaler.step(optimizer)
                scaler.update()
            return weight.detach(), scaler.get_scale()

        return run

    for run in (
        steps(torch.optim.SGD, True, momentum=0.9),
        steps(torch.optim.AdamW, True),
        steps(torch.optim.SGD, False),
    ):
        check(run, torch.randn(4, 3))
