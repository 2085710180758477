"""The dry run's flags, and the variables that carry them to the program."""

from __future__ import annotations

import argparse
import os
import re

from npu_tools._errors import UserError

RANKS, STEPS, SNAPSHOT = "NPU_SIM_DRY_RANKS", "_NPU_BACKEND_STEPS", "_NPU_BACKEND_SNAPSHOT"
VALUED_FLAGS = ("--memory", "--ranks", "--rank", "--steps", "--snapshot")
_CARDS_IN_A_MACHINE = 8


def is_on() -> bool:
    return os.environ.get("NPU_SIM_DRY") == "1"


def _whole_number(low: int, high: int) -> object:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdecimal() and len(text) < 12 and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {low} to {high}")
        return int(text)

    return parse


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([KMGT])(?:I?B)?|B)?", text.strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 1 <= size <= 1 << 40:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size of up to 1T, such as 64G or 512M")
    return size


def add_to(run: argparse.ArgumentParser) -> None:
    run.add_argument(
        "--memory", type=_size, metavar="SIZE", help="each device's memory, as in 64G (default: the chip's)"
    )
    group = run.add_argument_group("dry run")
    group.add_argument("--dry", action="store_true", help="skip large kernels, and forecast whether the program fits")
    for flag, low, high, meaning in [
        ("--ranks", 1, 1 << 16, "be one rank of N, with no launcher"),
        ("--rank", 0, (1 << 16) - 1, "which of those to be (default: 0)"),
        ("--steps", 1, 10**9, "stop after N optimizer steps"),
    ]:
        group.add_argument(flag, type=_whole_number(low, high), metavar="N", help=meaning)  # type: ignore[arg-type]
    group.add_argument("--snapshot", metavar="FILE", help="write a snapshot for PyTorch's memory viewer")
    group.add_argument(
        "--allow-unknown-copies", action="store_true", help="let the host copy, and save, large made-up tensors"
    )


def _as_one_rank(rank: int, ranks: int, devices: int | None) -> dict[str, str]:
    if rank >= ranks:
        raise UserError(f"--rank is {rank}, but --ranks {ranks} accepts 0 to {ranks - 1}")
    local = min(ranks, devices or _CARDS_IN_A_MACHINE)
    numbers = {RANKS: ranks, "RANK": rank, "WORLD_SIZE": ranks, "LOCAL_RANK": rank % local, "LOCAL_WORLD_SIZE": local}
    numbers |= {"GROUP_RANK": rank // local, "GROUP_WORLD_SIZE": -(-ranks // local), "MASTER_PORT": 29500}
    return {name: str(number) for name, number in numbers.items()} | {"MASTER_ADDR": "127.0.0.1"}


def variables(arguments: argparse.Namespace) -> dict[str, str]:
    result = {} if arguments.memory is None else {"NPU_SIM_MEMORY": str(arguments.memory)}
    if not (arguments.dry or is_on()):
        for name in ("ranks", "rank", "steps", "snapshot", "allow_unknown_copies"):
            if getattr(arguments, name) is not None and getattr(arguments, name) is not False:
                raise UserError(f"--{name.replace('_', '-')} needs --dry")
        return result
    if arguments.check_nan:
        raise UserError("--check-nan needs real values, which --dry does not compute")
    # torch_npu's queue would launch operators on a thread of its own, which has no line of the user's.
    result |= {"NPU_SIM_DRY": "1", "TASK_QUEUE_ENABLE": "0"}
    if arguments.ranks is not None:
        result |= _as_one_rank(arguments.rank or 0, arguments.ranks, arguments.devices)
    elif arguments.rank is not None:
        raise UserError("--rank needs --ranks")
    if arguments.steps is not None:
        result[STEPS] = str(arguments.steps)
    if arguments.snapshot is not None:
        path = result[SNAPSHOT] = os.path.abspath(arguments.snapshot)
        if os.path.isdir(path) or not os.access(os.path.dirname(path), os.W_OK):
            raise UserError(
                f"cannot write the snapshot to {arguments.snapshot}: it needs a file in a writable directory"
            )
    if arguments.allow_unknown_copies:
        result["NPU_SIM_DRY_COPIES"] = "1"
    return result
