"""Chapter 4: two layers that the fallback does not serve."""

import torch
from torch.utils._pytree import tree_map_only
from toy_backend import NAME

aten = torch.ops.aten
# A registration lasts as long as its Library does, so this is kept in the module.
kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")


def moved(values, device):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), values)


# ATen sends another backend's convolutions to these two ops, for which the CPU has no kernel.
def convolution(*args):
    return aten.convolution(*moved(args, "cpu")).to(NAME)


def convolution_backward(grad, input, weight, *settings):
    return moved(aten.convolution_backward(*moved((grad, input, weight), "cpu"), [grad.size(1)], *settings), NAME)


def batch_norm(input, weight, bias, mean, variance, *settings):
    """Its schema does not say that it updates the running statistics, so the fallback would not copy them back."""
    on_cpu = moved((input, weight, bias, mean, variance), "cpu")
    results = aten.native_batch_norm(*on_cpu, *settings)
    for statistic, updated in zip((mean, variance), on_cpu[3:], strict=True):
        if statistic is not None:
            statistic.data.copy_(updated)
    return moved(results, NAME)


kernels.impl("convolution_overrideable", convolution)
kernels.impl("convolution_backward_overrideable", convolution_backward)
kernels.impl("native_batch_norm", batch_norm)
