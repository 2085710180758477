"""Inductor plans with PyTorch's strides and dtypes, so the code that it writes gets those even with a chip named."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from npu_backend import _C


def with_pytorch_results(call: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """See Note [Results as torch_npu gives them]."""

    @functools.wraps(call)
    def run(arguments: list[Any]) -> Any:
        kept = _C.keep_pytorch_results(True)
        try:
            return call(arguments)
        finally:
            _C.keep_pytorch_results(kept)

    return run
