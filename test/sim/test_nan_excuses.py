"""What the search for NaNs lets pass, and what it does not."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import npu_backend  # noqa: F401
from npu_tools import sim

pytestmark = pytest.mark.simulator


def zeros():
    return torch.zeros(2, device="npu", requires_grad=True)


def with_a_nan_gradient(x):
    return (x.sqrt() * 0).sum()


def captured(step):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        step()
    return graph


@pytest.fixture
def scaler():
    scaler = torch.amp.GradScaler("npu")
    scaler.scale(torch.ones((), device="npu"))
    return scaler


def test_infinities_may_be_compared():
    mask = torch.tensor([0.0, float("-inf")]).npu()
    with sim.check_nan():
        assert torch.allclose(mask, mask) and torch.isclose(mask, mask, rtol=0).all()
        captured(lambda: torch.isclose(mask, mask)).replay()
        with pytest.raises(RuntimeError, match="made by aclnnSub"):
            mask - mask


def test_a_gradient_that_masks_its_nan_may_be_replayed():
    x = zeros()
    graph = captured(lambda: x.norm().backward())
    with sim.check_nan():
        graph.replay()
    assert x.grad.tolist() == [0, 0]


def test_a_gradient_that_keeps_its_nan_is_reported_by_the_replay():
    x = zeros()
    graph = captured(lambda: with_a_nan_gradient(x).backward())
    with sim.check_nan(), pytest.raises(RuntimeError, match=r"nan: .*\n.*SqrtBackward0"):
        graph.replay()


def test_only_a_scaled_pass_is_excused(scaler):
    x = zeros()
    with sim.check_nan():
        scaler.scale(with_a_nan_gradient(x)).backward()
        assert x.grad.isnan().all()
        with pytest.raises(RuntimeError, match="SqrtBackward0"):
            with_a_nan_gradient(zeros()).backward()


def test_a_pass_within_a_scaled_one_is_excused(scaler):
    x = zeros()
    with sim.check_nan():
        scaler.scale(checkpoint(lambda each: each.sqrt() * 0, x, use_reentrant=True).sum()).backward()
    assert x.grad.isnan().all()


def test_a_replay_of_a_scaled_pass_is_excused(scaler):
    x = zeros()
    graph = captured(lambda: scaler.scale(with_a_nan_gradient(x)).backward())
    with sim.check_nan():
        graph.replay()
    assert x.grad.isnan().all()
