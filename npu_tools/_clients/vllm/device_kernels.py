"""Keeps compiled device kernels from being loaded.

vllm-ascend's are Ascend C, which needs a card, and their licence is for its software alone. vLLM's wheel has CUDA's,
which a build for Ascend leaves out.
"""

from __future__ import annotations

import os
import re

from npu_tools._patch import Hook

_HOOK = Hook("Under vllm-ascend, adds an import hook that keeps device kernels out", "They need a card")
_MODULES = ("vllm_ascend.vllm_ascend_C", "vllm_ascend.ops.packaged_attention")
_FOR_CUDA = re.compile(r"vllm\.(cumem_allocator|(\w+\.)*(_\w+)?_C(_\w+)?)")
_SEARCHED = ("ASCEND_CUSTOM_OPP_PATH", "LD_LIBRARY_PATH")


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in _MODULES:
            raise ImportError(f"{name} is not simulated: it is made of Ascend C kernels, which need a card", name=name)
        if _FOR_CUDA.fullmatch(name):
            raise ModuleNotFoundError(f"No module named {name!r}: it is for CUDA", name=name)


def keep_out() -> None:
    """The plugin adds their package to these variables, and torch_npu reads them as it loads in each child."""
    _HOOK.add_finder(_Finder())
    for name in filter(os.environ.get, _SEARCHED):
        entries = os.environ[name].split(os.pathsep)
        os.environ[name] = os.pathsep.join(entry for entry in entries if "/_cann_ops_custom" not in entry)
