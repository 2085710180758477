"""Counts the program's iterations, from the steps of its optimizers.

An iteration is over when every optimizer has stepped all its parameters. That may take several calls, as DeepSpeed
steps one part of them at a time.
"""

from __future__ import annotations

import dataclasses
import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.optim import optimizer as optimizers

from npu_tools._patch import Hook

_HOOK = Hook(
    "In a dry run, wraps the constructor of optimizers", "An iteration is not over until each of them has stepped"
)
# An optimizer that falls this far behind another is not waited for. A GAN's generator may lag by five.
_PATIENCE = 10

_Part = tuple[int, ...]


class EnoughSteps(SystemExit):
    """Ends the program, or under pytest one test."""


def _part_of(optimizer: torch.optim.Optimizer) -> _Part:
    return tuple(id(each) for group in optimizer.param_groups for each in group["params"])


@dataclasses.dataclass
class _Progress:
    rounds: int
    whole: _Part  # the parameters that it was made with
    calls_in_a_round: int | None = None
    stepped: set[_Part] = dataclasses.field(default_factory=set)
    is_stepping: bool = False  # a subclass's step calls the hooks again

    def end_round(self) -> None:
        self.rounds += 1
        self.calls_in_a_round = len(self.stepped)
        self.stepped.clear()


class Steps:
    def __init__(self, limit: int | None, note_guess: Callable[[str], None]) -> None:
        self.count = 0
        self.has_stopped_the_program = False
        self._limit, self._note_guess = limit, note_guess
        self._stop_at = limit
        self._optimizers: weakref.WeakKeyDictionary[torch.optim.Optimizer, _Progress] = weakref.WeakKeyDictionary()
        construct = torch.optim.Optimizer.__init__

        @functools.wraps(construct)
        def construct_and_follow(optimizer: torch.optim.Optimizer, *args: Any, **kwargs: Any) -> None:
            construct(optimizer, *args, **kwargs)
            self._progress_of(optimizer)

        _HOOK.patch(torch.optim.Optimizer, {"__init__": construct_and_follow})
        optimizers.register_optimizer_step_pre_hook(self._before_step)
        optimizers.register_optimizer_step_post_hook(self._after_step)

    def start_again(self) -> None:
        """For the next test."""
        self._optimizers.clear()
        self._stop_at = self._limit and self.count + self._limit

    def _progress_of(self, optimizer: torch.optim.Optimizer) -> _Progress:
        if optimizer not in self._optimizers:
            self._optimizers[optimizer] = _Progress(self.count, _part_of(optimizer))
        return self._optimizers[optimizer]

    def _before_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        progress = self._progress_of(optimizer)
        progress.is_stepping = True
        if _part_of(optimizer) in progress.stepped:
            progress.end_round()
            self._update()

    def _after_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        progress, part = self._progress_of(optimizer), _part_of(optimizer)
        if not progress.is_stepping:
            return
        progress.is_stepping = False
        progress.stepped.add(part)
        if len(progress.stepped) == progress.calls_in_a_round or set(part) >= set(progress.whole):
            progress.end_round()
            self._update()

    def _update(self) -> None:
        rounds = [progress.rounds for progress in self._optimizers.values()]
        self.count = max(self.count, min(rounds))
        if self._stop_at is None:
            self.count = max(self.count, min(each for each in rounds if each))
            return
        if self.count < self._stop_at and max(rounds) >= _PATIENCE * self._stop_at:
            self._note_guess("an optimizer that seldom or never steps was not waited for")
            self.count = max(rounds)
        if self.count >= self._stop_at:
            self.has_stopped_the_program = True
            raise EnoughSteps(0)
