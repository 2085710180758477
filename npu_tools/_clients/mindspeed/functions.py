"""The functions of MindSpeed's C++ modules, under their own names and with their own arguments.

Each allocates what the C++ function does, and keeps as much for a backward pass, since dry runs forecast from that.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from npu_tools._findings.process import note_gap

_ops = torch.ops.npu
_Groups = Tensor | Sequence[int] | None
_Gradients = tuple[list[Tensor], list[Tensor], list[Tensor]]
_ROTARY_MODES = {0: "half", 1: "interleave"}
_BY_ROWS, _BY_DEPTH = 0, 2
_ONE_OUTPUT = 3


def _require(owner: object, name: str, function: str) -> Any:
    """For what torch 2.10 and its torch_npu lack."""
    if not hasattr(owner, name):
        raise NotImplementedError(note_gap(f"MindSpeed's {function} is not simulated on torch {torch.__version__}"))
    return getattr(owner, name)


class _Rotation(torch.autograd.Function):
    """For angles that are constants. Unlike npu_rotary_mul, it does not keep its input."""

    @staticmethod
    def forward(context: Any, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Any:
        context.save_for_backward(cos, sin)
        context.mode = mode
        return _ops.npu_rotary_mul(x, cos, sin, mode)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> Any:
        cos, sin = (each.detach() for each in context.saved_tensors)
        return _ops.npu_rotary_mul_backward(grad, grad, cos, sin, context.mode)[0], None, None, None


def npu_rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Any:
    if mode not in _ROTARY_MODES:
        raise RuntimeError(f"mode is {mode}; it accepts 0, which rotates halves, or 1, which rotates neighbours")
    if not x.dim() == cos.dim() == sin.dim() == 4:
        raise RuntimeError(f"x, cos and sin must have 4 dimensions, but have {x.dim()}, {cos.dim()} and {sin.dim()}")
    if cos.requires_grad and sin.requires_grad:
        return _ops.npu_rotary_mul(x, cos, sin, _ROTARY_MODES[mode])
    return _Rotation.apply(x, cos, sin, _ROTARY_MODES[mode])


@torch.no_grad()
def npu_gmm(
    x: list[Tensor],
    weight: list[Tensor],
    bias: list[Tensor],
    group_list: _Groups,
    group_type: int | None,
    group_list_type: int | None,
) -> list[Tensor]:
    if group_list is not None and not isinstance(group_list, Tensor):
        group_list, group_list_type = torch.tensor(group_list, dtype=torch.int64, device=x[0].device), 0
    return list(
        _ops.npu_grouped_matmul(
            x,
            weight,
            bias=bias or None,
            group_list=group_list,
            split_item=_ONE_OUTPUT,
            group_type=-1 if group_type is None else group_type,
            group_list_type=group_list_type or 0,
        )
    )


def npu_gmm_backward_fusion(
    grad: list[Tensor], weight: list[Tensor], group_list: _Groups, group_list_type: int | None
) -> _Gradients:
    """Only the input's gradient. The caller adds the weight's to its buffer."""
    return npu_gmm(grad, [each.mT for each in weight], [], group_list, _BY_ROWS, group_list_type), [], []


def npu_gmm_backward(
    grad: list[Tensor], x: list[Tensor], weight: list[Tensor], group_list: _Groups, group_list_type: int | None
) -> _Gradients:
    of_input = npu_gmm_backward_fusion(grad, weight, group_list, group_list_type)[0]
    if isinstance(group_list, Tensor) and weight[0].mT.is_contiguous():
        of_weight = npu_gmm([grad[0].contiguous().mT], x, [], group_list, _BY_DEPTH, group_list_type)[0].mT
    else:
        of_weight = npu_gmm([each.mT for each in x], grad, [], group_list, _BY_DEPTH, group_list_type)[0]
    return of_input, [of_weight.reshape(weight[0].shape)], []


@torch.no_grad()
def npu_groupmatmul_add_fp32(x: Tensor, weight: Tensor, group_list: Tensor, grad: Tensor) -> None:
    _ops.npu_grouped_matmul_add_(grad.view(len(group_list), x.shape[-1], weight.shape[-1]), x, weight, group_list)


def npu_matmul_add_fp32(x: Tensor, weight: Tensor, C: Tensor) -> None:
    sys.modules["torch_npu"]._npu_matmul_add_fp32(x, weight, C)


@torch.no_grad()
def npu_ring_attention_update(
    prev_attn_out: Tensor,
    prev_softmax_max: Tensor,
    prev_softmax_sum: Tensor,
    cur_attn_out: Tensor,
    cur_softmax_max: Tensor,
    cur_softmax_sum: Tensor,
    actual_seq_qlen: Tensor | None = None,
    layout: str | None = "SBH",
) -> list[Tensor]:
    parts = prev_attn_out, prev_softmax_max, prev_softmax_sum, cur_attn_out, cur_softmax_max, cur_softmax_sum
    merge = _require(_ops, "npu_ring_attention_update", "npu_ring_attention_update")
    return list(merge(*parts, actual_seq_qlen=actual_seq_qlen, input_layout=layout or "SBH"))


def npu_moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool | None = False
) -> list[Tensor]:
    return list(_ops.npu_moe_token_permute(tokens, indices, num_out_tokens, bool(padded_mode)))


def npu_moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool | None = False,
    restore_shape: Sequence[int] | None = None,
) -> Any:
    return _ops.npu_moe_token_unpermute(permuted_tokens, sorted_indices, probs, bool(padded_mode), restore_shape)


def reuse_data_ptr(target: Tensor, source: Tensor, offset: int) -> None:
    """Frees the target's memory. It and its views then lie in the source's, `offset` of its own elements in."""
    start = offset * target.itemsize
    if offset < 0 or start + target.nbytes > source.nbytes:
        raise RuntimeError(f"{target.nbytes} bytes from byte {start} do not fit a tensor of {source.nbytes} bytes")
    storage = target.untyped_storage()
    address = source.untyped_storage().data_ptr() + start
    borrowed = torch._C._construct_storage_from_data_pointer(address, target.device, storage.nbytes())
    _require(storage, "_swap_data_ptr_", "reuse_data_ptr")(borrowed)


_GROUPED = npu_gmm, npu_gmm_backward, npu_gmm_backward_fusion
MODULES: dict[str, Sequence[Callable[..., object]]] = {
    "algorithm": [reuse_data_ptr],
    "grouped_matmul": _GROUPED,
    "grouped_matmul_v2": _GROUPED,
    "npu_groupmatmul_add_fp32": [npu_groupmatmul_add_fp32],
    "npu_matmul_add_fp32": [npu_matmul_add_fp32],
    "npu_moe_token_permute": [npu_moe_token_permute],
    "npu_moe_token_unpermute": [npu_moe_token_unpermute],
    "npu_ring_attention_update": [npu_ring_attention_update],
    "npu_rotary_position_embedding": [npu_rotary_position_embedding],
}
