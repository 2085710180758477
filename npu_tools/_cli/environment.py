"""The variables of a run's processes."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from npu_tools import _toolkit
from npu_tools._cli import startup
from npu_tools._clients.client import Client, prepend
from npu_tools._settings import Settings

# Set while the nearest summary is that of `npu-backend run`, and not that of a pytest session.
JUDGED_BY_RUN = "_NPU_BACKEND_JUDGED_BY_RUN"

_CARDS_IN_A_MACHINE = 8


def _as_one_rank(rank: int, ranks: int, devices: int | None) -> dict[str, str]:
    """What torchrun would set."""
    local = min(ranks, devices or _CARDS_IN_A_MACHINE)
    numbers = {"RANK": rank, "WORLD_SIZE": ranks, "LOCAL_RANK": rank % local, "LOCAL_WORLD_SIZE": local}
    numbers |= {"GROUP_RANK": rank // local, "GROUP_WORLD_SIZE": -(-ranks // local), "MASTER_PORT": 29500}
    return {name: str(number) for name, number in numbers.items()} | {"MASTER_ADDR": "127.0.0.1"}


def variables(client: Client, settings: Settings) -> dict[str, str]:
    entries = client.path_entries()
    result = client.environment(settings)
    result[startup.CLIENT] = settings.client
    result[startup.CLIENT_PATH] = os.pathsep.join(entries)
    result["PYTHONPATH"] = prepend("PYTHONPATH", [str(Path(__file__).with_name("site")), *entries])
    commands = [str(_toolkit.COMMANDS), *result.get("PATH", os.environ.get("PATH", os.defpath)).split(os.pathsep)]
    result["PATH"] = prepend("PATH", commands)
    result[_toolkit.PYTHON] = sys.executable
    if settings.html:
        result["NPU_SIM_TIMELINE"] = "1"
    if settings.dry and settings.ranks is not None:
        result |= _as_one_rank(settings.rank[0] if settings.rank else 0, settings.ranks, settings.devices)
    return result
