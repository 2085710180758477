"""vLLM with its Ascend plugin, which runs on torch_npu."""

from __future__ import annotations

from npu_tools._clients.client import prepend
from npu_tools._clients.vllm import environment, install
from npu_tools._clients.wheel import Wheel
from npu_tools._settings import Settings


class Vllm(Wheel):
    def install(self) -> None:
        install.install()

    def path_entries(self) -> list[str]:
        return environment.path_entries() + super().path_entries()

    def environment(self, settings: Settings) -> dict[str, str]:
        variables = super().environment(settings) | environment.variables()
        return variables | {"PATH": prepend("PATH", [variables["PATH"]])}

    def start(self) -> None:
        environment.start()
        super().start()
