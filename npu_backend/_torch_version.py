"""Everything that the Python needs to know about which torch it runs on.

The build reads this file too, where torch cannot be imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

# Rows of the operator table whose ops torch 2.14 no longer has.
REMOVED_OPS = {"cholesky", "cholesky.out"}


def table_of_lowerings() -> dict[Any, Callable[..., Any]]:
    """The one that Inductor looks in first. torch 2.10 has no table for users."""
    from torch._inductor import lowering

    return getattr(lowering, "user_lowerings", lowering.lowerings)


def _attention_gradients(grad: torch.Tensor, *arguments: Any, **_: object) -> tuple[torch.Tensor | None, ...]:
    """One for each of the query, the key, the value and the bias."""
    return tuple(x if x is None else x.clone() for x in arguments[:4])


def add_missing_shape_functions() -> None:
    """Tracing needs the shapes of the gradients of a backend's own attention, which torch 2.10 cannot give."""
    import torch

    op = torch.ops.aten._scaled_dot_product_fused_attention_overrideable_backward.default
    if not op.has_kernel_for_dispatch_key(torch.DispatchKey.Meta):
        torch.library.register_fake(op, _attention_gradients)
