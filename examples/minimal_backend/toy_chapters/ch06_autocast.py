"""Chapter 6: `torch.autocast` and `torch.amp.GradScaler`."""

import torch
from torch.utils._pytree import tree_map_only
from toy_backend import NAME, module

module.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]

every_op = torch.library.Library("_", "IMPL", "AutocastPrivateUse1")
policies = torch.library.Library("aten", "IMPL", "AutocastPrivateUse1")
kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")

every_op.fallback(torch.library.fallthrough_kernel)


def cast_operands(op, choose_dtype):
    def cast(tensor):
        is_eligible = tensor.device.type == NAME and tensor.is_floating_point() and tensor.dtype != torch.float64
        return tensor.to(choose_dtype()) if is_eligible else tensor

    def kernel(*args, **kwargs):
        args, kwargs = tree_map_only(torch.Tensor, cast, (args, kwargs))
        with torch.autocast(NAME, enabled=False):  # or the call would come back here
            return op(*args, **kwargs)

    policies.impl(op, kernel)


aten = torch.ops.aten
PRODUCTS = aten.addmm, aten.baddbmm, aten.bmm, aten.conv1d, aten.conv2d, aten.linear, aten.matmul, aten.mm
SUMS = aten.cross_entropy_loss, aten.exp, aten.group_norm, aten.layer_norm, aten.mse_loss, aten.nll_loss, aten.sum

for op in (*PRODUCTS, aten.scaled_dot_product_attention):
    cast_operands(op.default, lambda: torch.get_autocast_dtype(NAME))
for op in (*(op.default for op in SUMS), aten.log_softmax.int, aten.softmax.int):
    cast_operands(op, lambda: torch.float32)


def check_and_unscale(gradients, found_inf, inverse_scale):
    """It reads no value on the host, so a real device would never have to wait."""
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse_scale)


kernels.impl("_amp_foreach_non_finite_check_and_unscale_", check_and_unscale)
