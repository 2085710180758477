"""`torch_npu.npu.utils`, where the real package defines much of `torch.npu`."""

from __future__ import annotations

import math
import re

import torch

from npu_backend import _C
from npu_backend.npu import (
    StreamContext,
    current_device,
    current_stream,
    default_stream,
    device,
    device_of,
    get_soc_version,
    ipc_collect,
    is_bf16_supported,
    set_device,
    set_stream,
    stream,
    synchronize,
)
from npu_backend.npu._utils import _get_device_index
from npu_tools import _settings
from npu_tools._alias.finder import missing_names
from npu_tools._simulator import chips

from .utils import collect_env

__all__ = [
    "StreamContext",
    "_get_device_index",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_of",
    "get_cann_version",
    "get_soc_version",
    "ipc_collect",
    "is_bf16_supported",
    "is_support_inf_nan",
    "npu_check_overflow",
    "set_device",
    "set_stream",
    "stream",
    "synchronize",
]
__getattr__ = missing_names("torch_npu.npu.utils")


def get_cann_version(module: str = "CANN") -> str:
    """The toolkit's version, which stands for those of its parts too."""
    if _C.runtime()[0] != "sim":
        return collect_env.get_cann_version()
    return _settings.from_environment().cann or chips.toolkits()[-1]


def _order(version: str) -> tuple[int, ...]:
    """8.3.RC1 comes before 8.3.0."""
    match = re.match(r"(\d+)\.(\d+)\.(RC)?(\d+)", version, re.IGNORECASE)
    if match is None:
        raise ValueError(f"'{version}' is not a CANN version, such as 8.5.0 or 8.3.RC1")
    return int(match[1]), int(match[2]), not match[3], int(match[4])


def _is_gte_cann_version(version: str, module: str = "CANN") -> bool:
    return _order(get_cann_version(module)) >= _order(version)


def is_support_inf_nan() -> bool:
    """Whether an overflow gives infinity. Chips before the 910B, which lack bfloat16 too, saturate."""
    return is_bf16_supported()


def npu_check_overflow(grad: float | torch.Tensor) -> bool:
    return not math.isfinite(grad.float().sum().item() if isinstance(grad, torch.Tensor) else grad)
