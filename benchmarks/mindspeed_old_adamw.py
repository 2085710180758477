"""Runs a MindSpeed-LLM script with the AdamW operator that it used until June 2025, when older figures were taken.

That one belongs to the interface before aclnn, for which torch_npu copies a gradient that is a view of a larger buffer.
"""

from __future__ import annotations

import runpy
import sys
from typing import Any

import torch


def _step(*lists: list[torch.Tensor], beta1: float, beta2: float, **options: Any) -> None:
    weights, gradients, means, squares, _, steps = lists
    for weight, gradient, mean, square, step in zip(weights, gradients, means, squares, steps, strict=True):
        powers = [beta ** (step.item() - 1) for beta in (beta1, beta2)]
        numbers = *powers, options["lr"], options["weight_decay"], beta1, beta2, options["eps"]
        flags = options["amsgrad"], options["maximize"]
        sys.modules["torch_npu"].npu_apply_adam_w(*numbers, gradient, None, *flags, out=(weight.data, mean, square))


if __name__ == "__main__":
    vars(torch)["_fused_adamw_"] = _step
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
