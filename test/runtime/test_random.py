import math

import pytest
import torch
from helpers import two_devices
from scipy import stats
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

N = 100_000


def draw():
    return torch.rand(100, device="npu").cpu()


def test_a_seed_gives_the_same_numbers():
    torch.manual_seed(5)
    first, second = draw(), draw()
    torch.manual_seed(5)
    assert torch.equal(draw(), first) and not torch.equal(first, second)
    torch.manual_seed(5 + 2**32)
    assert not torch.equal(draw(), first)


@two_devices
def test_each_device_has_its_own_generator():
    before = torch.npu.get_rng_state(0), torch.get_rng_state()
    torch.rand(3, device="npu:1")
    assert torch.equal(torch.npu.get_rng_state(0), before[0]) and torch.equal(torch.get_rng_state(), before[1])


def dropped(x):
    return F.scaled_dot_product_attention(x, x, F.dropout(x, 0.5), dropout_p=0.3)


def test_state_and_fork_rng_replay_dropout():
    x = torch.randn(1, 2, 8, 4, device="npu")
    state = torch.npu.get_rng_state()
    with torch.random.fork_rng(devices=[0], device_type="npu"):
        first = dropped(x)
    assert torch.equal(dropped(x), first) and not torch.equal(dropped(x), first)
    torch.npu.set_rng_state(state)
    assert torch.equal(dropped(x), first)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_replays_dropout(reentrant):
    grads = []
    for forward in (dropped, lambda x: checkpoint(dropped, x, use_reentrant=reentrant)):
        torch.manual_seed(1)
        x = torch.randn(1, 2, 8, 4, device="npu", requires_grad=True)
        forward(x).square().sum().backward()
        grads.append(x.grad)
    assert torch.equal(*grads)


def test_attention_dropout_has_the_gradient_of_its_forward():
    q, k = (torch.randn(1, 2, 8, 8, device="npu", requires_grad=True) for _ in range(2))
    weights = F.scaled_dot_product_attention(q, k, torch.eye(8, device="npu").expand(1, 2, 8, 8), dropout_p=0.25)
    by_formula = (q @ k.mT / math.sqrt(8)).softmax(-1) * (weights != 0) / 0.75
    torch.testing.assert_close(weights, by_formula)
    torch.testing.assert_close(*(torch.autograd.grad(w.square().sum(), (q, k)) for w in (weights, by_formula)))


@pytest.mark.parametrize(
    ("fill", "law"),
    [
        (lambda x: x.uniform_(-2, 3), stats.uniform(-2, 5)),
        (lambda x: x.normal_(1, 2), stats.norm(1, 2)),
        (lambda x: torch.normal(x.fill_(3), torch.full_like(x, 0.5)), stats.norm(3, 0.5)),
        (lambda x: x.exponential_(2), stats.expon(scale=0.5)),
        (lambda x: x.cauchy_(1, 3), stats.cauchy(1, 3)),
        (lambda x: x.log_normal_(0, 0.5), stats.lognorm(0.5)),
    ],
)
def test_continuous_distributions(fill, law):
    assert stats.kstest(fill(torch.empty(N, device="npu")).cpu(), law.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("fill", "shares"),
    [
        (lambda x: x.random_(0, 5), [0.2] * 5),
        (lambda x: x.bernoulli_(0.3), [0.7, 0.3]),
        (lambda x: torch.bernoulli(x.fill_(0.9)), [0.1, 0.9]),
        (lambda x: F.dropout(x.fill_(0.75), 0.25), [0.25, 0.75]),
        (lambda x: x.geometric_(0.5).clamp(max=3) - 1, [0.5, 0.25, 0.25]),
        (lambda x: torch.multinomial(x.new_tensor([1, 2, 7]), N, replacement=True), [0.1, 0.2, 0.7]),
        (lambda x: torch.randperm(2 * N, device="npu")[:N] % 4, [0.25] * 4),
    ],
)
def test_discrete_distributions(fill, shares):
    counts = fill(torch.empty(N, device="npu")).cpu().round().long().bincount()
    assert stats.chisquare(counts, [share * N for share in shares]).pvalue > 1e-4


@pytest.mark.parametrize("fill", [torch.Tensor.uniform_, torch.Tensor.normal_, torch.Tensor.bernoulli_])
def test_consecutive_draws_are_uncorrelated_at_every_lag(fill):
    """The offset moves by 12 whatever the size, so draws that shared one sequence would overlap."""
    n = 1_000_000
    a, b = (fill(torch.empty(n, device="npu")).cpu().double() for _ in range(2))
    assert torch.npu.default_generators[0].get_offset() == 24
    spectra = [torch.fft.rfft((x - x.mean()) / x.std(), 2 * n) for x in (a, b)]
    products = torch.fft.irfft(spectra[0] * spectra[1].conj())
    overlap = (torch.arange(2 * n) - n).abs()
    assert (products.abs() / overlap.sqrt())[overlap >= 100].max() < 6.5
