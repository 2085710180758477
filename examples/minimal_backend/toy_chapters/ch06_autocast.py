"""Chapter 6: `torch.autocast("toy")` and `torch.amp.GradScaler("toy")`."""

import torch
from torch.utils._pytree import tree_map_only

torch.toy.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]

# A registration lasts as long as its Library does, so these are kept in the module.
every_op = torch.library.Library("_", "IMPL", "AutocastPrivateUse1")
policies = torch.library.Library("aten", "IMPL", "AutocastPrivateUse1")
kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")

every_op.fallback(torch.library.fallthrough_kernel)


def cast_operands(op, choose_dtype):
    def cast(tensor):
        is_eligible = tensor.is_toy and tensor.is_floating_point() and tensor.dtype != torch.float64
        return tensor.to(choose_dtype()) if is_eligible else tensor

    def kernel(*args, **kwargs):
        args, kwargs = tree_map_only(torch.Tensor, cast, (args, kwargs))
        with torch.autocast("toy", enabled=False):  # or the call would come back here
            return op(*args, **kwargs)

    policies.impl(op, kernel)


aten = torch.ops.aten
for op in (aten.addmm.default, aten.bmm.default, aten.linear.default, aten.matmul.default, aten.mm.default):
    cast_operands(op, lambda: torch.get_autocast_dtype("toy"))
for op in (aten.exp.default, aten.log_softmax.int, aten.mse_loss.default, aten.softmax.int):
    cast_operands(op, lambda: torch.float32)


def check_and_unscale(gradients, found_inf, inverse_scale):
    """It reads no value on the host, so a real device would never have to wait."""
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse_scale)


kernels.impl("_amp_foreach_non_finite_check_and_unscale_", check_and_unscale)
