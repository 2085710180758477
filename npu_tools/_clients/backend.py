"""This project's backend, with its alias of torch_npu."""

from __future__ import annotations

import importlib

from npu_tools import _settings
from npu_tools._alias import finder
from npu_tools._clients.client import Client
from npu_tools._patch import after_import
from npu_tools._simulator import bindings


class Backend(Client):
    module = "npu_backend"

    def title(self) -> str:
        return "the alias"

    def install(self) -> None:
        print("npu_backend is installed already")

    def environment(self, settings: _settings.Settings) -> dict[str, str]:
        strict = {"NPU_BACKEND_FALLBACK": "error"} if settings.strict else {}
        return super().environment(settings) | strict

    def start(self) -> None:
        finder.install()
        after_import(self.module, self._stand_in_for_torch_npu)
        super().start()

    def _stand_in_for_torch_npu(self) -> None:
        # A program may use the `torch.npu` of torch_npu without naming that package.
        importlib.import_module("torch_npu")
        from npu_tools._alias import wheel_kernels

        settings = _settings.from_environment()
        may_raise = settings.refusals_are_errors
        recorded = wheel_kernels.recorded()
        host, coo, compressed = (" ".join(ops).encode() for ops in (recorded.host, recorded.coo, recorded.compressed))
        backend = importlib.import_module("npu_backend._C")
        backend.follow_torch_npu([*recorded.host, *wheel_kernels.FOLLOW_STRIDES], bool(settings.chip), may_raise)
        bindings.call("npusimWatchHostOps", host, False)
        bindings.call("npusimLimitSparseOps", coo, compressed, may_raise)
        bindings.call("npusimLimitTorchOps", may_raise)
        if settings.chip or settings.dry:
            # Memory should run out where it does on a card.
            bindings.call("npusimSaveAsTorchNpu")
            backend.cache_as_torch_npu()
