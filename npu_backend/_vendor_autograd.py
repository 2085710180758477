"""Joins each of the vendor's fused operators, in `torch.ops.npu`, to its backward op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

_ops = torch.ops.npu
Values = dict[str, Any]


def _gradient(op: Any, saves: tuple[int, ...] = (), constant: tuple[int, ...] = ()) -> Callable[[Any], None]:
    """Registers `formula(grads, arguments by name, saved outputs)`, which returns gradients by argument name."""
    names = [argument.name for argument in op.default._schema.arguments]

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        values = [*inputs, *(outputs[i] for i in saves)]
        ctx.save_for_backward(*(value if torch.is_tensor(value) else None for value in values))
        ctx.others = [None if torch.is_tensor(value) else value for value in values]
        ctx.mark_non_differentiable(*(outputs[i] for i in constant))

    def register(formula: Callable[[Any, Values, list[Any]], Values]) -> None:
        def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
            values = [other if t is None else t for t, other in zip(ctx.saved_tensors, ctx.others, strict=True)]
            results = formula(grads, dict(zip(names, values, strict=False)), values[len(names) :])
            return tuple(
                results.get(name) if needed else None for name, needed in zip(names, ctx.needs_input_grad, strict=False)
            )

        torch.library.register_autograd(op.default, backward, setup_context=setup_context)

    return register


@_gradient(_ops.npu_rms_norm, saves=(1,), constant=(1,))
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    dx, dgamma = _ops.npu_rms_norm_backward(grads[0], a["input"], a["gamma"], saved[0])
    return {"input": dx, "gamma": dgamma}


@_gradient(_ops.npu_add_rms_norm, saves=(1, 2), constant=(1,))
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    dx, dgamma = _ops.npu_rms_norm_backward(grads[0], saved[1], a["gamma"], saved[0])
    return {"x1": dx + grads[2], "x2": dx + grads[2], "gamma": dgamma}


@_gradient(_ops.npu_rotary_mul)
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    dx, dcos, dsin = _ops.npu_rotary_mul_backward(grads[0], a["input"], a["r1"], a["r2"], a["rotary_mode"])
    return {"input": dx, "r1": dcos, "r2": dsin}


@_gradient(_ops.npu_swiglu)
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    return {"input": _ops.npu_swiglu_backward(grads[0], **a)}


@_gradient(_ops.npu_geglu, saves=(1,), constant=(1,))
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    return {"input": _ops.npu_geglu_grad(grads[0], gelu=saved[0], **a)}


@_gradient(_ops.npu_fast_gelu)
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    return {"input": _ops.npu_fast_gelu_backward(grads[0], **a)}


@_gradient(_ops.npu_scaled_masked_softmax, saves=(0,))
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    return {
        "x": _ops.npu_scaled_masked_softmax_backward(grads[0], saved[0], a["mask"], a["scale"], a["fixed_triu_mask"])
    }


@_gradient(_ops.npu_fusion_attention, saves=(0, 1, 2, 4, 5), constant=(1, 2, 3))
def _(grads: Any, a: Values, saved: list[Any]) -> Values:
    a |= dict(zip(["attention_in", "softmax_max", "softmax_sum", "seed", "offset"], saved, strict=True))
    a["scale_value"] = a.pop("scale")
    del a["dropout_mask"]
    return dict(zip(["query", "key", "value", "pse"], _ops.npu_fusion_attention_grad(dy=grads[0], **a), strict=False))
