"""Attention under `context_parallel`, which knows only CUDA's ops. This gives its ring the device's own."""

from __future__ import annotations

from typing import Any

import torch
from torch._ops import OpOverload
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Shard

from npu_backend._sharding.rules import Arguments, Split

aten = torch.ops.aten
_SEQUENCE = 2
_FORWARD = dict.fromkeys(("query", "key", "value"), _SEQUENCE)
_BACKWARD = _FORWARD | dict.fromkeys(("grad_out", "out", "logsumexp"), _SEQUENCE)

SPLITS = {
    aten._scaled_dot_product_fused_attention_overrideable: Split(_FORWARD, (_SEQUENCE,) * 2),
    aten._scaled_dot_product_fused_attention_overrideable_backward: Split(_BACKWARD, (_SEQUENCE,) * 3),
}


def applies(op: OpOverload, given: Arguments) -> bool:
    """`context_parallel` shows that it is on by its handlers of CUDA's ops."""
    is_on = aten._scaled_dot_product_flash_attention.default in DTensor._op_dispatcher._custom_op_handlers
    placements = getattr(given.get("query"), "placements", ())
    return is_on and op.overloadpacket in SPLITS and tuple(placements) == (Shard(_SEQUENCE),)


def run(op: OpOverload, local: Arguments, mesh: DeviceMesh) -> tuple[Any, ...]:
    from torch.distributed.tensor.experimental._context_parallel import _attention

    if local["attn_bias"] is not None or local["dropout_p"]:
        raise NotImplementedError("context_parallel on an npu takes neither attn_mask nor dropout")
    if "grad_out" in local:
        return _attention._templated_ring_attention_backward(
            mesh.get_group(), _SEQUENCE, op, grad_out_name="grad_out", **local
        )
    return _attention._templated_ring_attention(mesh.get_group(), _SEQUENCE, op, **local)
