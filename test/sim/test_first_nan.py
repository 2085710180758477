"""`--check-nan`."""

import inspect

import pytest
import torch
from helpers import runs_under
from torch import nn

pytestmark = runs_under("--check-nan", strict=False)


def line(offset=0):
    return f"test_first_nan.py:{inspect.currentframe().f_back.f_lineno + offset}"


def reports(pattern):
    return pytest.raises(RuntimeError, match="(?s)nan: an operator made a NaN.*" + pattern)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_first_operator_and_the_infinity_behind_it(dtype):
    x = torch.zeros(3, 70000, dtype=dtype, device="npu").T
    logs = x.log()
    scaled = (logs * 2).clone()
    with reports(rf"made by aclnnSub, at \S*{line(1)}.*infinity that was made by aclnnLog, at \S*{line(-2)}"):
        scaled - logs
    with reports(rf"Sqrt, at \S*{line(1)}\s+Fix"):
        (x - 1).sqrt_()


def test_a_nan_that_was_given_is_not_made():
    given = torch.tensor([1, torch.nan]).npu()
    assert (given * 2).add_(1).isnan().sum().item() == 1
    assert torch.full([2], torch.nan, device="npu").isnan().all()
    del given
    assert torch.cat([torch.empty(2, device="npu")] * 2).half().clone().shape == (4,)


def test_masks_raise_nothing():
    x = torch.randn(1, 2, 8, 16, device="npu", requires_grad=True)
    hidden = torch.ones(8, 8, dtype=torch.bool, device="npu").triu(1)
    (x @ x.mT).masked_fill(hidden, -torch.inf).softmax(-1).square().sum().backward()
    nn.functional.scaled_dot_product_attention(x, x, x, torch.full([8, 8], -torch.inf).triu(1).npu()).sum().backward()
    assert x.grad.isfinite().all()


def test_backward_names_the_forward_line():
    x = torch.zeros(2, device="npu", requires_grad=True)
    root = x.sqrt()
    with reports(rf"in SqrtBackward0 \(forward at \S*{line(-1)}\)"):
        (root * 0).sum().backward()
    x.grad = None
    (x.norm() + (x * x).sum()).backward()  # the formula makes a NaN, and masks it
    assert x.grad.tolist() == [0, 0]


def test_a_step_that_the_scaler_skips():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4)).npu()
    optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("npu", init_scale=2.0**40)
    with torch.autocast("npu", torch.float16):
        loss = model(torch.randn(8, 4).npu()).square().mean()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    scaler.step(optimizer)
    scaler.update()
    assert scaler.get_scale() == 2.0**39 and model[0].weight.isfinite().all()
