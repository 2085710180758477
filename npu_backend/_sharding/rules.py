"""The ways in which an op's work can be divided among ranks."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch

# An output that each rank has a summand of, and one that is the same on every rank.
SUMMED, WHOLE = "summed", "whole"

Arguments = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Split:
    inputs: dict[str, int]  # the dimension in which each is cut. The others are needed whole
    outputs: tuple[int | str, ...]  # the same for the first few. The others are whole
    counts: tuple[str, ...] = ()  # arguments that count what is cut


@dataclasses.dataclass(frozen=True)
class Rule:
    lead: str  # the argument whose placements choose among the splits
    splits: Callable[[Arguments], Iterator[Split]]


def _broadcast(given: Arguments, names: str, dim: int, rank: int) -> dict[str, int]:
    """The dimensions of these tensors that go with `dim` of one that has `rank`, unless they are broadcast along it."""
    tensors = {name: given[name] for name in names.split() if given[name] is not None}
    dims = {name: dim - rank + tensor.dim() for name, tensor in tensors.items()}
    return {name: own for name, own in dims.items() if own >= 0 and tensors[name].size(own) != 1}


def _rows(names: str, outputs: tuple[str | None, ...], features: Callable[[Arguments], range]) -> Rule:
    """For an op that works on each row alone. An output that is None is cut as the inputs are."""

    def splits(given: Arguments) -> Iterator[Split]:
        rank = given[lead].dim()
        for dim in set(range(rank)) - {each % rank for each in features(given)}:
            yield Split(dict.fromkeys(names.split(), dim), tuple(each or dim for each in outputs))

    lead = names.split()[0]
    return Rule(lead, splits)


def _normalized(given: Arguments) -> range:
    return range(-given["gamma"].dim(), 0)


def _halved(given: Arguments) -> range:
    return range(given["dim"], given["dim"] + 1)


def _rotary(given: Arguments) -> Iterator[Split]:
    rank = given["input"].dim()
    for dim in range(rank - 1):
        angles = _broadcast(given, "r1 r2", dim, rank)
        if "grad" in given:
            yield Split({"input": dim, "grad": dim} | angles, (dim, angles.get("r1", SUMMED), angles.get("r2", SUMMED)))
        else:
            yield Split({"input": dim} | angles, (dim,))


def _attention(given: Arguments) -> Iterator[Split]:
    for dim in (0, 1):
        inputs = dict.fromkeys(("query", "key", "value"), dim) | _broadcast(given, "attn_bias", dim, 4)
        if "grad_out" in given:
            inputs |= dict.fromkeys(("grad_out", "out", "logsumexp"), dim)
            yield Split(inputs, (dim, dim, dim, inputs.get("attn_bias", SUMMED)))
        else:
            yield Split(inputs, (dim, dim))


def _fusion_attention(given: Arguments) -> Iterator[Split]:
    special = ("pse", "padding_mask", "prefix", "actual_seq_qlen", "sink", "dropout_mask")
    if any(given.get(name) is not None for name in special):
        return
    layout = given["input_layout"].upper()
    # The statistics and a mask of four dimensions have the batch and then the heads, whatever the layout.
    for place, letters in enumerate(("B", "NH")):
        for dim in (layout.index(letter) for letter in letters if letter in layout):
            inputs = dict.fromkeys(("query", "key", "value"), dim) | _broadcast(given, "atten_mask", place, 4)
            counts = ("head_num",) if place else ()
            if "dy" in given:
                inputs |= {"dy": dim, "attention_in": dim, "softmax_max": place, "softmax_sum": place}
                yield Split(inputs, (dim, dim, dim), counts)
            else:
                yield Split(inputs, (dim, place, place), counts)


aten, npu = torch.ops.aten, torch.ops.npu

RULES = {
    aten._scaled_dot_product_fused_attention_overrideable: Rule("query", _attention),
    aten._scaled_dot_product_fused_attention_overrideable_backward: Rule("query", _attention),
    npu.npu_fusion_attention: Rule("query", _fusion_attention),
    npu.npu_fusion_attention_grad: Rule("query", _fusion_attention),
    npu.npu_rms_norm: _rows("input", (None, None), _normalized),
    npu.npu_rms_norm_backward: _rows("input dy rstd", (None, SUMMED), _normalized),
    npu.npu_add_rms_norm: _rows("x1 x2", (None, None, None), _normalized),
    npu.npu_swiglu: _rows("input", (None,), _halved),
    npu.npu_swiglu_backward: _rows("input grad_output", (None,), _halved),
    npu.npu_geglu: _rows("input", (None, None), _halved),
    npu.npu_geglu_grad: _rows("input grad_output gelu", (None,), _halved),
    npu.npu_fast_gelu: _rows("input", (None,), lambda given: range(0)),
    npu.npu_fast_gelu_backward: _rows("input grad", (None,), lambda given: range(0)),
    npu.npu_rotary_mul: Rule("input", _rotary),
    npu.npu_rotary_mul_backward: Rule("input", _rotary),
}
