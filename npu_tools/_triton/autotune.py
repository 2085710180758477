"""Triton's autotuner, where times say nothing: a trial shows only whether a configuration would compile."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from triton.runtime.autotuner import Autotuner, Config

from npu_tools import _settings
from npu_tools._patch import Hook
from npu_tools._triton import simulator

_HOOK = Hook(
    "Wraps the trials of Triton's autotuner",
    "To run a configuration once, whatever its `num_warps`, and to pass over one that overflows the on-chip buffer",
)
_PENALTY = 1e6  # milliseconds, so that a configuration that may overflow wins only if all may


@dataclasses.dataclass
class Trial:
    may_overflow: bool = False


present_trial: contextvars.ContextVar[Trial | None] = contextvars.ContextVar("present_trial", default=None)


def can_try() -> bool:
    """Whether a kernel that is launched now will run."""
    return not _settings.from_environment().dry and not simulator.npu().is_current_stream_capturing()


@contextlib.contextmanager
def _trying() -> Iterator[Trial]:
    # A trial that had to queue would fail after the autotuner had taken it for a success.
    if can_try() and not simulator.npu().current_stream().query():
        simulator.npu().current_stream().synchronize()
    trial = present_trial.get() or Trial()
    token = present_trial.set(trial)
    try:
        yield trial
    finally:
        present_trial.reset(token)


def try_once(launch: Callable[[], object], *, quantiles: Sequence[float], **_: object) -> list[float]:
    """The driver's benchmarker. All configurations that run tie, and the first of them wins."""
    if not simulator.npu().is_current_stream_capturing():
        with _trying():
            launch()
    return [0.0] * len(quantiles)


def _meaning(tuner: Autotuner, config: Config) -> tuple[object, ...]:
    """What a kernel or its grid may see of a configuration. The rest is advice to a GPU's compiler."""
    seen = {name: value for name, value in config.all_kwargs().items() if name in tuner.arg_names}
    return repr(sorted((config.kwargs | seen).items())), config.pre_hook


def register(is_for_another_device: Callable[[list[Any]], bool]) -> None:
    bench = Autotuner._bench

    def try_config(tuner: Autotuner, args: tuple[Any, ...], config: Config, meta: dict[str, Any]) -> Any:
        with _trying() as trial:
            times = bench(tuner, *args, config=config, **meta)
        return [time + _PENALTY for time in times] if trial.may_overflow and isinstance(times, list) else times

    @functools.wraps(bench)
    def bench_once(tuner: Autotuner, *args: Any, config: Config, **meta: Any) -> Any:
        if is_for_another_device([*args, *meta.values()]):
            return bench(tuner, *args, config=config, **meta)
        # The tuner makes `nargs` anew for each launch, and drops it afterwards.
        if not isinstance(tuner.nargs, _Arguments):
            tuner.nargs = _Arguments(tuner.nargs)
        meaning = _meaning(tuner, config)
        for tried, times in tuner.nargs.trials:
            if tried == meaning:
                return times
        times = try_config(tuner, args, config, meta)
        tuner.nargs.trials.append((meaning, times))
        return times

    _HOOK.patch(Autotuner, {"_bench": bench_once})


class _Arguments(dict[str, Any]):
    """A launch's arguments, with the trials that have been made on them."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(arguments)
        self.trials: list[tuple[tuple[object, ...], Any]] = []
