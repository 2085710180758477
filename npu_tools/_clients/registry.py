"""The clients, by the names that `--client` takes. Each is imported only if it is chosen."""

from __future__ import annotations

from npu_tools._clients.client import Client


def find(name: str) -> Client:
    if name == "npu_backend":
        from npu_tools._clients.backend import Backend

        return Backend()
    if name == "torch_npu":
        from npu_tools._clients.wheel import Wheel

        return Wheel()
    from npu_tools._clients.vllm.client import Vllm

    return Vllm()
