"""Each device's default generator. A state is 16 bytes: a uint64 seed, then a uint64 offset."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._device import device_count
from npu_backend.npu._utils import _get_device_index

__all__ = [
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


def _generator(device: Device = None) -> torch.Generator:
    return _C.default_generator(_get_device_index(device))


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    return _generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def manual_seed(seed: int) -> None:
    """Seeds the current device."""
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Seeds every device. `torch.manual_seed` calls this, so it works even when no runtime does."""
    _C.seed_all_devices(torch.Generator().manual_seed(int(seed)).initial_seed())


def seed() -> None:
    """Seeds the current device with a random number."""
    _generator().seed()


def seed_all() -> None:
    """Seeds every device with one random number."""
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()
