"""Tells the simulator where the steps of a training loop end, so that it can find the waits that each has."""

from __future__ import annotations

import weakref

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from npu_tools._simulator import bindings


class _Loop:
    """A loop may have several optimizers. Its steps are those of one, until that is gone or has been passed over."""

    def __init__(self) -> None:
        self._leader: weakref.ref[torch.optim.Optimizer] | None = None
        self._since_the_leader: set[int] = set()

    def after_step(self, optimizer: torch.optim.Optimizer, *arguments: object) -> None:
        if torch.compiler.is_compiling():
            return
        leader = self._leader and self._leader()
        if leader is not None and optimizer is not leader and id(optimizer) not in self._since_the_leader:
            self._since_the_leader.add(id(optimizer))
            return
        self._leader = weakref.ref(optimizer)
        self._since_the_leader.clear()
        bindings.library().npusimEndOptimizerStep(optimizer is not leader)


def watch() -> None:
    register_optimizer_step_post_hook(_Loop().after_step)
