"""Running one function on the device and on the CPU."""

import torch
from torch.utils import _pytree as pytree


def on_both(function, *inputs):
    """The device's results and the CPU's, in pairs."""
    results = function(*(x.npu() for x in inputs)), function(*(x.clone() for x in inputs))
    return list(zip(*map(pytree.tree_leaves, results), strict=True))


def with_gradients(function):
    def run(*inputs):
        result = function(*(x.requires_grad_() if x.is_floating_point() else x for x in inputs))
        weights = (torch.arange(result.numel()) % 3 + 1).view(result.shape).to(result)
        return result.detach(), *torch.autograd.grad(result, [x for x in inputs if x.requires_grad], weights)

    return run
