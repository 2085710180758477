"""The `npu` target, as `triton.runtime.driver.active` shows it."""

from __future__ import annotations

import types
import warnings
from typing import Any, NoReturn

from triton.backends import Backend, backends
from triton.backends.compiler import BaseBackend, GPUTarget
from triton.backends.driver import DriverBase

from npu_tools._findings.process import note_gap
from npu_tools._triton import autotune, simulator

_NAME = "ascend"
_ASSUMED_CUBE_CORES = 20
_LIMITS_REVISION = 2  # rises when a configuration that passed may be refused


def _no_compiler(*_: object) -> NoReturn:
    raise NotImplementedError(
        note_gap("compiling a Triton kernel is not simulated: kernels are interpreted when launched")
    )


class _Compiler(BaseBackend):
    add_stages = load_dialects = get_module_map = _no_compiler

    def parse_options(self, options: object) -> object:
        """Inductor asks for these whenever it saves a graph. Only a compilation goes on to their hash."""
        return types.SimpleNamespace(hash=_no_compiler)

    def hash(self) -> str:
        """The autotuner's cache is kept under this, so a card never takes a choice that was made here.

        Nor does a run take one that was made with no trials, or under other limits.
        """
        return f"simulated-{self.target.arch}-{_LIMITS_REVISION}{'' if autotune.can_try() else '-untried'}"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return target.backend == "npu"


class _Utilities:
    def get_arch(self) -> str:
        return simulator.npu().get_device_name()

    def get_aicore_num(self) -> int:
        if count := simulator.cube_cores():
            return count
        warnings.warn(f"no source gives the cores of {self.get_arch()}: assuming {_ASSUMED_CUBE_CORES}", stacklevel=2)
        return _ASSUMED_CUBE_CORES

    def get_aivector_core_num(self) -> int:
        """As triton-ascend counts them, whatever the chip."""
        return 2 * self.get_aicore_num()

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        return {
            "max_shared_mem": 1,
            "num_aicore": self.get_aicore_num(),
            "num_vectorcore": self.get_aivector_core_num(),
        }


class _Driver(DriverBase):
    utils = _Utilities()
    map_python_to_cpp_type = _no_compiler

    @classmethod
    def is_active(cls) -> bool:
        """Triton allows one active driver, and a real device keeps its own."""
        return not any(backend.driver.is_active() for name, backend in backends.items() if name != _NAME)

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("npu", self.utils.get_arch(), 0)

    def get_current_device(self) -> int:
        return simulator.npu().current_device()

    def set_current_device(self, device: int) -> None:
        simulator.npu().set_device(device)

    def get_active_torch_device(self) -> Any:
        return simulator.npu().current_stream().device

    def get_current_stream(self, device: int | None = None) -> int:
        return simulator.npu().current_stream(device).npu_stream

    def get_device_interface(self) -> Any:
        return simulator.npu()

    def get_benchmarker(self) -> Any:
        return autotune.try_once

    def get_empty_cache_for_benchmark(self) -> None:
        """`triton.testing.do_bench` asks for a buffer with which to clear the device's cache. There is no cache."""

    def clear_cache(self, cache: None) -> None:
        pass


def is_active() -> bool:
    return _Driver.is_active()


def compiler() -> BaseBackend:
    return _Compiler(_Driver().get_current_target())


def register() -> None:
    backends[_NAME] = Backend(_Compiler, _Driver)
