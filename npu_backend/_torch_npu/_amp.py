"""Mixed precision, where torch_npu's differs from torch's."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from npu_backend.npu import amp
from npu_tools._findings import process

from .optim import NpuFusedAdamW

_NO_FUSED_STEP = (
    "torch_npu's GradScaler passes grad_scaler= to a fused optimizer's step(), which takes no such argument. Use "
    "torch.amp.GradScaler('npu'), or fused=False"
)


def is_autocast_enabled() -> bool:
    return torch.is_autocast_enabled("npu")


def set_autocast_enabled(enable: bool) -> None:
    torch.set_autocast_enabled("npu", enable)


def get_autocast_dtype() -> torch.dtype:
    return torch.get_autocast_dtype("npu")


def set_autocast_dtype(dtype: torch.dtype) -> None:
    torch.set_autocast_dtype("npu", dtype)


def _refuses_the_scaler(optimizer: torch.optim.Optimizer) -> bool:
    if isinstance(optimizer, NpuFusedAdamW) or not getattr(optimizer, "_step_supports_amp_scaling", False):
        return False
    parameters = inspect.signature(optimizer.step).parameters.values()
    return not any(each.name == "grad_scaler" or each.kind is each.VAR_KEYWORD for each in parameters)


class GradScaler(amp.GradScaler):
    """Unless it is `dynamic`, the scale stays as it is, and no step is skipped."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        dynamic: bool = True,
        enabled: bool = True,
    ) -> None:
        super().__init__(init_scale, growth_factor, backoff_factor, growth_interval, enabled)
        self._dynamic = dynamic

    def step(self, optimizer: torch.optim.Optimizer, *args: Any, **kwargs: Any) -> float | None:
        if self.is_enabled() and _refuses_the_scaler(optimizer):
            source = "torch_npu's scaler (Ascend/pytorch, torch_npu/npu/amp/grad_scaler.py)"
            process.refuse("torch.npu.amp.GradScaler.step", _NO_FUSED_STEP, source, TypeError)
        return super().step(optimizer, *args, **kwargs)

    def _maybe_opt_step(
        self, optimizer: torch.optim.Optimizer, optimizer_state: dict[str, Any], *args: Any, **kwargs: Any
    ) -> float | None:
        if self._dynamic:
            return super()._maybe_opt_step(optimizer, optimizer_state, *args, **kwargs)
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | torch.Tensor | None = None) -> None:
        super().update(self._scale if new_scale is None and self.is_enabled() and not self._dynamic else new_scale)
