"""Starts the client that `npu-backend run` chose, at the end of `import torch`, and then its summary."""

from __future__ import annotations

import importlib
import os

from npu_tools import _alias, _client, _summary, _triton
from npu_tools._after_import import after_import


def install() -> None:
    client = os.environ.get("_NPU_BACKEND_CLIENT")
    if not client:
        return
    if client == "npu_backend":
        _alias.install()
        # On a card, `import torch` loads torch_npu, and a program may use its `torch.npu` without naming it.
        after_import(client, lambda: importlib.import_module("torch_npu"))
    else:
        after_import(client, _client.find_init_file)
    if os.environ.get("_NPU_BACKEND_VLLM"):
        from npu_tools._clients.vllm import environment

        environment.start()
    after_import(client, lambda: _summary.watch(client))
    after_import("torch", lambda: importlib.import_module(client))
    after_import("triton", _triton.install)
    _summary.collect_until_exit()
