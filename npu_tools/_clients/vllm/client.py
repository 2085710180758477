"""vLLM with its Ascend plugin, which runs on torch_npu."""

from __future__ import annotations

import os

from npu_tools._clients.client import prepend
from npu_tools._clients.vllm import device_kernels, install, loopback, placeholders
from npu_tools._clients.wheel import Wheel
from npu_tools._settings import Settings

# Each holds unless the user has set it.
_DEFAULTS = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}


class Vllm(Wheel):
    def install(self) -> None:
        install.install()

    def path_entries(self) -> list[str]:
        install.expect_installed()
        return [str(install.packages()), *super().path_entries()]

    def environment(self, settings: Settings) -> dict[str, str]:
        variables = super().environment(settings)
        variables |= {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()}
        variables["PATH"] = prepend("PATH", [str(install.directory() / "commands")])
        return variables

    def start(self) -> None:
        placeholders.install()
        device_kernels.keep_out()
        loopback.install()
        super().start()
