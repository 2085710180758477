"""The vendor's formats and Adam steps, and the legacy interface behind some of them."""

import pytest
import torch
from helpers import (
    OURS_FIRST,
    THEIRS,
    runs_under,
    torch_npu,
)

from npu_tools import sim


def close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


@runs_under(clients=OURS_FIRST)
def test_adam_steps_and_format_casts():
    for decay in (None, 0.1):
        parameter = torch.randn(5, 3, requires_grad=True)
        state = [parameter.detach().npu(), torch.zeros(5, 3).npu(), torch.zeros(5, 3).npu()]
        optimizer = torch.optim.AdamW([parameter], 0.01, (0.8, 0.9), 1e-8, decay or 0, maximize=bool(decay))
        for step in range(3):
            parameter.grad = torch.randn(5, 3)
            optimizer.step()
            rest = 0.8, 0.9, 1e-8, parameter.grad.npu()
            if decay:
                torch_npu.npu_apply_adam_w(0.8**step, 0.9**step, 0.01, decay, *rest, None, False, True, out=state)
            else:
                torch_npu.npu_apply_adam(0.8 ** (step + 1), 0.9 ** (step + 1), 0.01, *rest, False, False, out=state)
        torch.testing.assert_close(state[0].cpu(), parameter.detach())
        torch.testing.assert_close(state[2].cpu(), optimizer.state[parameter]["exp_avg_sq"])

    x = torch.randn(2, 3, 4, 5)
    for layout in (0, 2, 3, 29):
        assert torch.equal(torch_npu.npu_format_cast(x.npu(), layout).cpu(), x)


@runs_under(clients=THEIRS, fresh=True, TASK_QUEUE_ENABLE=0)
def test_the_legacy_operators_that_torch_npu_reaches():
    x, y = torch.randn(6, 5), torch.randn(4, 5)
    close(torch_npu.npu_slice(x.npu(), [1, 2], [3, 2]), x[1:4, 2:4])
    close(torch_npu.npu_indexing(x.npu(), [1, 0], [6, 5], [2, 3]), x[1::2, ::3])
    close(torch_npu.npu_sort_v2(x.npu(), -1, True), x.sort(descending=True).values)
    close(torch_npu.npu_linear(x.npu(), y.npu(), y[:, 0].npu()), x @ y.T + y[:, 0])
    close(torch_npu.npu_transpose(x.npu(), [1, 0]), x.T)
    close(torch_npu.npu_broadcast(x[:1].npu(), [3, 5]), x[:1].expand(3, 5))
    close(torch_npu.npu_pad(x.npu(), [1, 0, 2, 3]), torch.nn.functional.pad(x, (2, 3, 1, 0)))
    close(torch_npu.npu_max(x.npu(), 1)[1], x.argmax(1).int())
    close(torch_npu.npu_min(x.npu(), 0)[0], x.amin(0))
    labels = x.flip(0).softmax(1)
    close(torch_npu.npu_softmax_cross_entropy_with_logits(x.npu(), labels.npu()), -(x.log_softmax(1) * labels).sum(1))
    for name in ("silu", "mish"):
        fused, plain = getattr(torch_npu, f"npu_{name}"), getattr(torch.nn.functional, name)
        close(fused(x.npu()), plain(x))
        sides = ((fused, x.npu()), (plain, x.clone()))
        close(*(torch.autograd.grad(f(a.requires_grad_()).sum(), a)[0] for f, a in sides))
    for p in (1, 2, float("inf")):
        grads = [
            torch.autograd.grad(torch.cdist(a.requires_grad_(), b, p).square().sum(), a)[0]
            for a, b in ((x.npu(), y.npu()), (x.clone(), y))
        ]
        close(*grads)

    torch.npu.set_compile_mode(jit_compile=True)  # which sends ordinary ops to the legacy interface
    with sim.trace() as calls:
        close(x.npu().half(), x.half())
        close(x.npu().fill_(2.5), torch.full((6, 5), 2.5))
        close(x.npu().mm(y.npu().T), x @ y.T)
        with pytest.raises(RuntimeError, match="legacy operator Tanh is not simulated"):
            x.npu().tanh().cpu()
    assert sum(call["call"] == "aclopCompileAndExecute" and call["status"] == 0 for call in calls) >= 3
