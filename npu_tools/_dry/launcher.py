"""Under --ranks, a torchrun that the program starts runs its script once, as the rank that was asked for."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from npu_tools._patch import Hook

_HOOK = Hook("Under `--ranks`, replaces torchrun's agent", "Its workers would make a second world, of another size")


def _launch(config: Any, entrypoint: Callable[..., Any] | str, args: list[Any], **_: object) -> dict[int, Any]:
    rank, ranks = int(os.environ["RANK"]), os.environ["WORLD_SIZE"]
    print(f"npu-backend: dry run: because of --ranks, torchrun starts only rank {rank} of {ranks}", file=sys.stderr)
    os.environ["TORCHELASTIC_RUN_ID"] = config.run_id or "none"
    if callable(entrypoint):
        return {rank: entrypoint(*args)}
    words = [str(word).replace("${local_rank}", os.environ["LOCAL_RANK"]) for word in args]
    if status := subprocess.call([entrypoint, *words]):
        sys.exit(status if status > 0 else 128 - status)
    return {rank: None}


def start_one_worker() -> None:
    _HOOK.patch(sys.modules["torch.distributed.launcher.api"], {"launch_agent": _launch})
