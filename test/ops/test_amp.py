import copy

import pytest
import torch
from helpers import assert_matches
from torch import nn
from torch.nn import functional as F


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_policies(half):
    x = torch.rand(4, 4)
    a = x.npu()
    with torch.autocast("npu", half):
        low = a @ a
        assert_matches(low, (x.to(half).float() @ x.to(half).float()).to(half))
        assert_matches(low.softmax(1), low.cpu().float().softmax(1))
        assert_matches(low.exp(), low.cpu().float().exp())
        assert (low.relu().dtype, a.relu().dtype, (low + a).dtype) == (half, torch.float, torch.float)
        assert (torch.addcmul(low, low, a).dtype, F.linear(low, a).dtype) == (torch.float, half)
        assert (x @ x).dtype == torch.float
        with torch.autocast("npu", enabled=False):
            assert (a @ a).dtype == torch.float
        with torch.npu.amp.autocast():
            assert (a @ a).dtype == torch.float16
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(a, a)


def test_defaults():
    assert torch.get_autocast_dtype("npu") == torch.float16
    with pytest.warns(UserWarning, match="not supported"), torch.autocast("npu", torch.float64):
        assert not torch.is_autocast_enabled("npu")


def test_weights_are_cast_once_and_gradients_keep_their_dtype():
    weight, x = torch.ones(2, 2, device="npu", requires_grad=True), torch.ones(2, 2, device="npu")
    with torch.autocast("npu"):
        first, second = x @ weight, x @ weight
    assert first.grad_fn.next_functions[1][0] is second.grad_fn.next_functions[1][0]
    (first + second).sum().backward()
    assert_matches(weight.grad, torch.full((2, 2), 4.0))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.Conv2d(4, 6, 3, padding=1),
        lambda: nn.Conv2d(4, 6, 7, stride=2),
        lambda: nn.Linear(8, 5),
        lambda: nn.BatchNorm2d(4),
        lambda: nn.BatchNorm2d(4).eval(),
        lambda: nn.GroupNorm(2, 4),
        lambda: nn.LayerNorm(8),
        lambda: nn.MaxPool2d(3, 2, 1),
        lambda: nn.AdaptiveAvgPool2d(1),
    ],
    ids=["conv", "conv_one_position", "linear", "batch", "batch_eval", "group", "layer", "max_pool", "avg_pool"],
)
def test_gradients_of_half_activations_and_float32_parameters(layer, half):
    """A model's half-precision losses are too noisy to show one wrong gradient, so each is compared here."""

    def exact_in_half(shape):
        return torch.randn(shape).to(half).float()

    on_cpu = layer()
    for parameter in on_cpu.parameters():
        parameter.data = exact_in_half(parameter.shape)
    on_npu = copy.deepcopy(on_cpu).npu()
    x = exact_in_half((3, 4, 8, 8)).requires_grad_()
    a = x.detach().to("npu", half).requires_grad_()
    y = on_cpu(x)
    with torch.autocast("npu", half):
        b = on_npu(a)
    seed = exact_in_half(y.shape)
    expected = torch.autograd.grad(y, [x, *on_cpu.parameters()], seed)
    actual = torch.autograd.grad(b, [a, *on_npu.parameters()], seed.to(b))
    for ours, theirs in zip((b, *actual), (y, *expected), strict=True):
        assert_matches(ours.float(), theirs, rtol=0, atol=2 * torch.finfo(half).eps * theirs.abs().max().item())


def test_custom_functions():
    class Square(torch.autograd.Function):
        @staticmethod
        @torch.npu.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

    with torch.autocast("npu"):
        assert_matches(Square.apply(torch.ones(2, 2).half().npu()), torch.full((2, 2), 2.0))


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW])
def test_the_scaler_skips_an_overflowing_step(kind, fused):
    weight = torch.ones(1, 1, device="npu", requires_grad=True)
    optimizer = kind([weight], lr=0.25, weight_decay=0, fused=fused)
    scaler = torch.npu.amp.GradScaler(init_scale=2.0**16, growth_interval=1)
    history = []
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("npu"):
            loss = (torch.ones(1, 1, device="npu") @ weight).sum()
        scaler.scale(loss).backward()  # 65536 is beyond float16
        scaler.step(optimizer)
        scaler.update()
        history += [weight.item(), scaler.get_scale()]
    assert history == pytest.approx([1, 2**15, 0.75, 2**16], rel=1e-5)


def test_float64_is_never_narrowed():
    x = torch.tensor([1 + 2**-40], dtype=torch.double).npu()
    assert (x * 2).item() == 2 + 2**-39 and x.float().double().dtype == torch.double
