"""Large tensors on the host: see Note [Large work on the host]."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from npu_tools._patch import Hook
from npu_tools._simulator import bindings

_HOOK = Hook(
    "In a dry run, wraps `Tensor.numpy` and `Tensor.tolist`", "They read a host tensor's bytes, which may be made up"
)


def _with_stand_ins(read: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(read)
    def fill_in_and_read(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        bindings.library().npusimReadHostTensor(tensor._cdata)
        return read(tensor, *args, **kwargs)

    return fill_in_and_read


def skip_large_work() -> None:
    bindings.library().npusimSkipHostWork()
    _HOOK.patch(torch.Tensor, {name: _with_stand_ins(getattr(torch.Tensor, name)) for name in ("numpy", "tolist")})


def unknown(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=dtype, device="cpu")
    bindings.library().npusimMakeHostTensorUnknown(tensor._cdata)
    return tensor
