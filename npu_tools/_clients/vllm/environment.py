"""What `run --client vllm-ascend` adds to a run of torch_npu."""

from __future__ import annotations

import os

from npu_tools._clients.vllm import device_kernels, install, loopback, placeholders

# Each holds unless the user has set it.
_DEFAULTS = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}


def path_entries() -> list[str]:
    install.expect_installed()
    return [str(install.packages())]


def variables() -> dict[str, str]:
    path = str(install.directory() / "commands")
    return {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()} | {"PATH": path}


def start() -> None:
    """In each Python process."""
    placeholders.install()
    device_kernels.keep_out()
    loopback.install()
