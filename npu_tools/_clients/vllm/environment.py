"""What `run --client vllm-ascend` adds to a run of torch_npu."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from npu_tools import _toolkit
from npu_tools._clients.vllm import device_kernels, install, placeholders

# Each holds unless the user has set it.
_DEFAULTS = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
_SERVERS = (["vllm", "serve"], ["-m", "vllm.entrypoints.openai.api_server"])


def path_entries() -> list[str]:
    install.expect_installed()
    return [str(install.packages()), str(Path(_toolkit.__file__).with_name("modules"))]


def variables() -> dict[str, str]:
    path = str(install.directory() / "commands")
    return {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()} | {"PATH": path}


def start() -> None:
    """In each Python process. vLLM's server would listen on every interface."""
    placeholders.install()
    device_kernels.keep_out()
    words = [os.path.basename(word) for word in sys.orig_argv]
    is_server = any(words[i : i + 2] in _SERVERS for i in range(len(words)))
    if is_server and not any(word.startswith(("--host", "--uds")) for word in sys.argv) and not _has_host_in_config():
        sys.argv += ["--host", "127.0.0.1"]


def _has_host_in_config() -> bool:
    if "--config" not in sys.argv[:-1] or not os.path.isfile(path := sys.argv[sys.argv.index("--config") + 1]):
        return False
    import yaml

    return "host" in (yaml.safe_load(Path(path).read_bytes()) or {})
