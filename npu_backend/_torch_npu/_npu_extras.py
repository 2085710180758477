"""What torch_npu's `torch.npu` has beyond `torch.cuda`'s model."""

from __future__ import annotations

import warnings
from typing import Any

from npu_tools._alias import missing_names


class _Config:
    """Tensors always have plain formats here. Private ones change speed, not results, so asking for them only warns."""

    __slots__ = ()

    @property
    def allow_internal_format(self) -> bool:
        return False

    @allow_internal_format.setter
    def allow_internal_format(self, allowed: bool) -> None:
        if allowed:
            warnings.warn("private formats are not simulated, so tensors keep their plain ones", stacklevel=2)


def set_compile_mode(jit_compile: bool = False) -> None:
    if jit_compile:
        warnings.warn("jit_compile=True selects legacy operators, which are not simulated; aclnn is used", stacklevel=2)


def is_jit_compile_false() -> bool:
    return True


def add_to(npu: Any) -> None:
    npu.config = _Config()
    npu.set_compile_mode = set_compile_mode
    npu.is_jit_compile_false = is_jit_compile_false
    npu.__getattr__ = missing_names("torch_npu.npu", npu.__getattr__)
