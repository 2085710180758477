"""A user's Triton kernels inside compiled code, on the simulator."""

from __future__ import annotations

import functools
import sys
from typing import Any

from npu_tools._patch import Hook, after_import
from npu_tools._triton import traced

_HOOK = Hook(
    "Replaces torch's `has_triton`, once Triton is imported",
    "It has a fixed list of devices, and Dynamo would trace into the interpreter. torch_npu replaces it too",
)


def _choose_a_configuration(autotuner: Any, *args: Any, **kwargs: Any) -> None:
    from npu_tools._triton.precompiled import first_that_fits

    launches = [functools.partial(launcher, *args, **kwargs) for launcher in autotuner.launchers]
    autotuner.launchers = [autotuner.launchers[first_that_fits(autotuner, launches)]]


def _interpret() -> None:
    from npu_tools._triton import precompiled

    autotuner = sys.modules["torch._inductor.runtime.triton_heuristics"].CachingAutotuner
    precompiled.serve(autotuner, _choose_a_configuration)


def register() -> None:
    traced.install()
    after_import(
        "torch.utils._triton",
        lambda: _HOOK.patch(sys.modules["torch.utils._triton"], {"has_triton": lambda *args, **kwargs: True}),
    )
    after_import("torch._inductor.runtime.triton_heuristics", _interpret)
