"""What Huawei's torch_npu refuses and this backend would run.

A program that is tested under the alias will meet the real package on its card. So when a flag names a chip, a check
goes in front of the kernels concerned. Tests hold each check to what the wheel does.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from npu_backend._wheel_limits import collectives, operators
from npu_backend._wheel_limits.limit import Limit

Observer = Callable[[str, str, str], None]  # the op, the reason, the source

_libraries: dict[str, torch.library.Library] = {}  # a library's kernels last as long as it does


def _checked(limit: Limit, observer: Observer, kernel: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reason := limit.objection(dict(zip(limit.argument_names, args, strict=False)) | kwargs):
        observer(limit.op.name(), reason, limit.source)
        raise RuntimeError(f"{limit.op.name()} is refused by the torch_npu package: {reason} (source: {limit.source})")
    return kernel.call_boxed(keys, *args, **kwargs)


def _put_in_front(limit: Limit, observer: Observer) -> None:
    op = limit.op
    if op.namespace not in _libraries:
        _libraries[op.namespace] = torch.library.Library(op.namespace, "IMPL")
    # Autograd takes a composite op apart before the device's key is reached.
    is_composite = op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
    keys = ["PrivateUse1", "AutogradPrivateUse1"] if is_composite else ["PrivateUse1"]
    for key, kernel in [(key, torch.library.get_kernel(op, key)) for key in keys]:
        checked = functools.partial(_checked, limit, observer, kernel)
        _libraries[op.namespace].impl(op, checked, key, with_keyset=True, allow_override=True)


def enforce(observer: Observer) -> None:
    if _libraries:
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for limit in (*collectives.limits(), *operators.limits()):
            _put_in_front(limit, observer)
