from __future__ import annotations

import torch
from torch.optim.optimizer import ParamsT

from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)


class NpuFusedAdamW(torch.optim.AdamW):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, fused=True)
