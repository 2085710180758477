import warnings

import pytest
import torch
from helpers import OURS, assert_matches, run_function, runs_under, two_devices

import npu_backend

ZETA = "aten::special_zeta.out"
without_float64 = runs_under(clients=OURS, NPU_SIM_CHIP="910B")


def test_it_is_counted(fallback):
    x = torch.rand(5) + 2
    for _ in range(2):
        assert_matches(torch.special.zeta(x.npu(), 2), torch.special.zeta(x, 2))
    assert fallback() == {ZETA: 2}
    npu_backend.reset_fallback_counts()
    assert fallback() == {}


def test_it_warns_once_per_op():
    def program():
        warnings.simplefilter("always")
        x = torch.ones(2).npu()
        for _ in range(3):
            torch.special.zeta(x, x)
            torch.special.airy_ai(x)

    printed = run_function(program, NPU_BACKEND_FALLBACK=None).stderr
    assert printed.count("falls back to the CPU") == 2
    assert f"{ZETA} falls back to the CPU: it has no npu kernel" in printed


def test_it_can_be_forbidden():
    with pytest.raises(NotImplementedError, match=f"{ZETA} cannot run on npu.*NPU_BACKEND_FALLBACK=error"):
        torch.special.zeta(torch.ones(2).npu(), 2)


def test_outputs_are_written_back(fallback):
    x = torch.rand(2, 3) + 1
    out = torch.zeros(3, 4).npu()
    torch.special.zeta(x.npu(), 2, out=out[:, ::2].t())
    assert_matches(out[:, ::2].t(), torch.special.zeta(x, 2))
    assert_matches(torch.special.zeta(x.npu(), 2, out=torch.empty(0).npu()), torch.special.zeta(x, 2))
    assert_matches(x.npu().igamma_(x.npu()), x.igamma(x))
    assert_matches(torch.special.zeta(torch.tensor(2.0), x.npu()), torch.special.zeta(2, x))


def test_lists_of_tensors(fallback):
    x, edges = torch.rand(50, 2), [torch.linspace(0, 1, 3), torch.linspace(0, 1, 4)]
    assert_matches(torch.histogramdd(x.npu(), [e.npu() for e in edges]).hist, torch.histogramdd(x, edges).hist)
    assert fallback()


@without_float64
def test_running_statistics_are_written_back(fallback):
    x, on_cpu, on_npu = torch.randn(8, 3).double(), torch.nn.BatchNorm1d(3).double(), torch.nn.BatchNorm1d(3).double()
    assert_matches(on_npu.npu()(x.npu()), on_cpu(x))
    assert_matches(on_npu.running_var, on_cpu.running_var)
    assert "aten::native_batch_norm" in fallback()


@two_devices
def test_mixed_devices_are_refused(fallback):
    x = torch.eye(2).npu()
    for mix in (
        lambda: torch.cholesky_solve(x, x.cpu()),
        lambda: torch.cholesky_solve(x, x.to("npu:1")),
        lambda: torch.special.zeta(x, x.cpu(), out=torch.empty_like(x)),
        lambda: torch.histogram(x, torch.tensor([0.0, 1.0])),
    ):
        with pytest.raises(RuntimeError, match="same device"):
            mix()
    assert fallback() == {}


def test_random_ops_use_the_npu_generator(fallback):
    rates = torch.full((1000,), 5.0).npu()
    cpu_state = torch.get_rng_state()
    torch.npu.manual_seed(3)
    first, second = torch.poisson(rates).cpu(), torch.poisson(rates).cpu()
    replay = torch.poisson(rates, generator=torch.Generator("npu").manual_seed(3)).cpu()
    assert torch.equal(first, replay) and not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    assert first.mean().item() == pytest.approx(5, abs=0.4)
    with pytest.raises(RuntimeError, match="Expected a 'npu' device type for generator"):
        torch.poisson(rates, generator=torch.Generator())


WRONG_CALLS = {
    "inconsistent tensor size": lambda x: torch.dot(x[0].double(), x[0, :2].double()),
    "not implemented for 'Long'": lambda x: torch.histogram(x.long(), 3),
    "must be batches of square matrices": lambda x: torch.linalg.eig(x),
    "n >= 0|negative n": lambda x: torch.polygamma(-1, x),
}


@pytest.mark.parametrize("policy", ["allow", "error"])
@pytest.mark.parametrize("message", WRONG_CALLS)
def test_a_wrong_call_is_an_error_and_no_fallback(message, policy, fallback, monkeypatch):
    monkeypatch.setenv("NPU_BACKEND_FALLBACK", policy)
    with pytest.raises(RuntimeError, match=message) as raised:
        WRONG_CALLS[message](torch.ones(2, 3).npu())
    assert "fallback" not in str(raised.value) and fallback() == {}


@without_float64
def test_a_forbidden_fallback_changes_nothing():
    x, norm = torch.full((4, 3), 2.0).npu(), torch.nn.BatchNorm1d(3).double().npu()
    state = torch.npu.get_rng_state()
    for call in (lambda: x.igamma_(x), lambda: torch.poisson(x), lambda: norm(x.double())):
        with pytest.raises(NotImplementedError, match="forbids the CPU fallback"):
            call()
    assert x.eq(2).all() and not norm.running_mean.any() and torch.equal(torch.npu.get_rng_state(), state)


@without_float64
def test_refusals_can_be_made_errors(fallback, monkeypatch):
    monkeypatch.setenv("NPU_BACKEND_REFUSALS", "error")
    x = torch.ones(2, 2, dtype=torch.float64).npu()
    with pytest.raises(RuntimeError, match="aten::mm: aclnnMmGetWorkspaceSize failed with status 161002"):
        x @ x
    torch.special.zeta(x, 2)
    assert fallback() == {ZETA: 1}
