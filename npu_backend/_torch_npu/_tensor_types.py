"""`torch.npu.FloatTensor` and its kin."""

from __future__ import annotations

from typing import Any

import torch

_DTYPES = {
    "BFloat16": torch.bfloat16,
    "Bool": torch.bool,
    "Byte": torch.uint8,
    "Char": torch.int8,
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "Int": torch.int32,
    "Long": torch.int64,
    "Short": torch.int16,
}


class _TensorType(type):
    dtype: torch.dtype
    layout = torch.strided
    is_npu, is_cuda, is_sparse = True, False, False

    def __call__(cls, *args: Any, device: Any = None) -> torch.Tensor:
        device = torch.device("npu", device) if isinstance(device, int) else torch.device(device or "npu")
        if device.type != "npu":
            raise RuntimeError(f"{cls.__name__} makes tensors on an npu, but the device is {device}")
        return torch.empty(0, dtype=cls.dtype, device=device).new(*args)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Tensor) and instance.type() == cls.__name__

    def __repr__(cls) -> str:
        return f"<class '{cls.__name__}'>"


# Tensor.type() reads the device and the dtype from the class's own name, so that is the dotted one.
TYPES = {
    f"{kind}Tensor": _TensorType(
        f"torch.npu.{kind}Tensor", (), {"dtype": dtype, "__module__": "torch.npu", "__qualname__": f"{kind}Tensor"}
    )
    for kind, dtype in _DTYPES.items()
}
