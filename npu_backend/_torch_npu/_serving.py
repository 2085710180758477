"""What torch_npu takes from libatb, made of the fused operators."""

from __future__ import annotations

import torch
from torch import Tensor

__all__ = [
    "_npu_matmul_add_fp32",
    "_npu_paged_attention",
    "_npu_paged_attention_get_workspace",
    "_npu_reshape_and_cache",
]


def _npu_matmul_add_fp32(x: Tensor, weight: Tensor, C: Tensor) -> None:
    C.add_(x.float().mT @ weight.float())


def _npu_reshape_and_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slot_indices: Tensor
) -> None:
    torch.ops.npu.npu_scatter_pa_kv_cache(key, value, key_cache, value_cache, slot_indices, cache_mode="Norm")


def _as_one_step(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
) -> dict[str, object]:
    return {
        "query": query.unsqueeze(1),
        "key": key_cache.flatten(2),
        "value": value_cache.flatten(2),
        "block_table": block_table,
        "block_size": key_cache.size(1),
        "actual_seq_lengths_kv": context_lens.tolist(),
        "num_heads": num_heads,
        "num_key_value_heads": num_kv_heads,
        "scale": scale_value,
        "input_layout": "BSND",
    }


def _npu_paged_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
    *,
    workspace: Tensor | None = None,
) -> None:
    step = _as_one_step(query, key_cache, value_cache, num_kv_heads, num_heads, scale_value, block_table, context_lens)
    results = [out.unsqueeze(1), out.new_empty(0, dtype=torch.float32)]
    torch.ops.npu.npu_fused_infer_attention_score.out(**step, workspace=workspace, out=results)


def _npu_paged_attention_get_workspace(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
) -> Tensor:
    """The size does not depend on `out`, whose shape the other arguments settle."""
    step = _as_one_step(query, key_cache, value_cache, num_kv_heads, num_heads, scale_value, block_table, context_lens)
    workspace: Tensor = torch.ops.npu._npu_fused_infer_attention_score_get_max_workspace(**step)
    return workspace
