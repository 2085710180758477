"""Modules that vLLM imports at start-up, that have no build for this torch, and that text models never use."""

from __future__ import annotations

import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from npu_tools._findings.process import note_gap
from npu_tools._patch import Hook

_HOOK = Hook("Under vllm-ascend, adds an import hook for placeholders", "vLLM imports packages that have no build here")
NEEDED_FOR = {
    "fla_npu": "linear attention, and is made of Ascend C kernels",
    "memfabric_hybrid": "offloading the cache of keys and values, and needs a card",
    "torchaudio": "audio models, and has no CPU build on PyPI",
    "torchvision": "vision models, and has no CPU build on PyPI",
}


class _Absent(type):
    """A name from a placeholder. It can be imported, subclassed and named in annotations. Using it raises."""

    def __getattr__(cls, name: str) -> _Absent:
        return _member(cls.__qualname__, name)

    def __call__(cls, *_: object, **__: object) -> NoReturn:
        package = next(each for each in cls.__mro__[::-1] if isinstance(each, _Absent)).__qualname__
        purpose = NEEDED_FOR[package.partition(".")[0]]
        raise NotImplementedError(note_gap(f"{package} is not simulated: its package is for {purpose}"))


def _member(owner: str, name: str) -> _Absent:
    if name.startswith("_"):
        raise AttributeError(f"{owner} is a placeholder, and has no {name}")
    return _Absent(name, (), {"__qualname__": f"{owner}.{name}"})


class _Finder(importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in NEEDED_FOR:
            return None
        # A library that only asks whether the package exists, with find_spec(), is told the truth.
        is_importing = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"
        is_real = name != package and sys.modules[package].__spec__.loader is not self  # type: ignore[union-attr]
        return ModuleSpec(name, self, is_package=True) if is_importing and not is_real else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: _member(module.__name__, name)


def install() -> None:
    """They come last, so a real package wins."""
    _HOOK.add_finder(_Finder(), last=True)
