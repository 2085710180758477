"""torch_npu's switches. They trade precision or compile time for a card's speed. No result here depends on them."""

from __future__ import annotations

import warnings
from typing import Any

_CHOICES = {
    "ACL_AICORE_NUM": [str(count) for count in range(1, 33)],
    "ACL_OP_COMPILER_CACHE_MODE": ["disable", "enable", "force"],
    "ACL_OP_DEBUG_LEVEL": list("01234"),
    "ACL_OP_SELECT_IMPL_MODE": ["high_performance", "high_precision"],
    "ACL_PRECISION_MODE": ["allow_fp32_to_fp16", "must_keep_origin_dtype"],
}
_NOT_SIMULATED = {
    "ALLOW_INTERNAL_FORMAT": "private formats are not simulated, so tensors keep their plain ones",
    "jitCompile": "jit_compile=True selects legacy operators, which are not simulated; aclnn is used",
}

_options = {"ALLOW_CONV_HF32": "enable", "ALLOW_MATMUL_HF32": "disable"}


def _set(name: str, value: str) -> None:
    _options[name] = value
    if name in _NOT_SIMULATED and value == "enable":
        warnings.warn(_NOT_SIMULATED[name], stacklevel=3)


def wants_private_formats() -> bool:
    return _options.get("ALLOW_INTERNAL_FORMAT") == "enable"


def _word(is_on: bool) -> str:
    return "enable" if is_on else "disable"


def set_option(option: dict[str, Any]) -> None:
    if not isinstance(option, dict):
        raise TypeError(f"set_option takes a dict of names and values, but got {type(option).__name__}")
    for name, value in option.items():
        if name in _CHOICES and str(value) not in _CHOICES[name]:
            raise ValueError(f"the option {name} is '{value}'; it accepts {', '.join(_CHOICES[name])}")
    for name, value in option.items():
        _set(name, str(value))


def set_compile_mode(jit_compile: bool = False) -> None:
    _set("jitCompile", _word(jit_compile))


def is_jit_compile_false() -> bool:
    return True


class Config:
    """`torch.npu.config`. Tensors always have plain formats here."""

    __slots__ = ()

    @property
    def allow_internal_format(self) -> bool:
        return False

    @allow_internal_format.setter
    def allow_internal_format(self, allowed: bool) -> None:
        _set("ALLOW_INTERNAL_FORMAT", _word(allowed))


class Precision:
    """`torch.npu.matmul` and the like. The flag permits a card to round float32 to HF32, and nothing here does."""

    def __init__(self, option: str) -> None:
        self._option = option

    @property
    def allow_hf32(self) -> bool:
        return _options[self._option] == "enable"

    @allow_hf32.setter
    def allow_hf32(self, allowed: bool) -> None:
        if not isinstance(allowed, bool):
            raise TypeError(f"allow_hf32 must be a bool, but got {type(allowed).__name__}")
        _set(self._option, _word(allowed))
