from __future__ import annotations

import torch

from npu_tools._alias import missing_names

__getattr__ = missing_names(__name__)


def is_hccl_available() -> bool:
    return torch.distributed.is_backend_available("hccl")
