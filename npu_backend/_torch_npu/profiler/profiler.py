"""The profiler itself. It has the real one's methods, and so lacks `key_averages` and `events`, as that does."""

from __future__ import annotations

import dataclasses
import enum
import json
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerAction
from torch.profiler import profiler as _torch

from ..version import __version__
from . import _output
from .experimental_config import ExportType, _ExperimentalConfig


class ProfilerActivity(enum.Enum):
    CPU = _torch.ProfilerActivity.CPU
    NPU = _torch.ProfilerActivity.PrivateUse1


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    return _torch.schedule(
        wait=wait, warmup=warmup, active=active, repeat=repeat, skip_first=skip_first, skip_first_wait=skip_first_wait
    )


def tensorboard_trace_handler(
    dir_name: str | None = None, worker_name: str | None = None, analyse_flag: bool = True, async_mode: bool = False
) -> Callable[[profile], None]:
    """Writes each cycle's profile to a new directory in `dir_name`. Without `analyse_flag`, `analyse` finishes it."""
    work = os.environ.get("ASCEND_WORK_PATH")
    parent = os.path.abspath(dir_name or (os.path.join(work, "profiling_data") if work else "."))

    def handle(finished: profile) -> None:
        directory = finished._save(parent, worker_name)
        if analyse_flag:
            _output.analyse(directory)

    return handle


def analyse(profiler_path: str, max_process_number: int = 1, export_type: str | list[str] | None = None) -> None:
    _warn_of_databases(export_type)
    _output.analyse(Path(profiler_path))


def _warn_of_databases(export_type: str | list[str] | None) -> None:
    if ExportType.Db in (export_type if isinstance(export_type, list) else [export_type]):
        warnings.warn("the alias of torch_npu.profiler writes text files, and no database", stacklevel=3)


class profile:
    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: _ExperimentalConfig | None = None,
        execution_trace_observer: Any = None,
        custom_trace_id_callback: Callable[[], str] | None = None,
        use_cuda: bool | None = None,
    ) -> None:
        chosen = set(activities or supported_activities())
        if not chosen <= supported_activities():
            warnings.warn("activities are torch_npu.profiler.ProfilerActivity's CPU and NPU; using both", stacklevel=2)
            chosen = supported_activities()
        if not isinstance(experimental_config, _ExperimentalConfig):
            experimental_config = _ExperimentalConfig()
        _warn_of_databases(experimental_config.export_type)
        options: dict[str, Any] = {
            "record_shapes": record_shapes,
            "profile_memory": profile_memory,
            "with_stack": with_stack,
            "with_flops": with_flops,
            "with_modules": with_modules,
        }
        self._config = {
            "common_config": {"activities": sorted(map(str, chosen)), **options},
            "experimental_config": {f"_{k}": v for k, v in dataclasses.asdict(experimental_config).items()},
        }
        self.metadata: dict[str, Any] = {}
        self.on_trace_ready = on_trace_ready
        self._exported: tuple[object, list[dict[str, Any]]] = (None, [])
        self._recorder = _torch.profile(
            activities=[activity.value for activity in chosen],
            schedule=schedule,
            on_trace_ready=on_trace_ready and (lambda _: on_trace_ready(self)),
            execution_trace_observer=execution_trace_observer,
            custom_trace_id_callback=custom_trace_id_callback,
            **options,
        )

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def step_num(self) -> int:
        return self._recorder.step_num

    def start(self) -> None:
        self._recorder.start()

    def step(self) -> None:
        self._recorder.step()

    def stop(self) -> None:
        self._recorder.stop()

    def add_metadata(self, key: str, value: str) -> None:
        self.metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        self.metadata[key] = json.loads(value)

    def export_chrome_trace(self, output_path: str) -> None:
        Path(output_path).parent.mkdir(parents=True, exist_ok=True)
        Path(output_path).write_text(json.dumps(self._trace()))

    def export_stacks(self, output_path: str, metric: str = "self_cpu_time_total") -> None:
        self._recorder.export_stacks(output_path, metric.replace("npu", "cuda"))

    def export_memory_timeline(self, output_path: str, device: str | None = None) -> None:
        self._recorder.export_memory_timeline(output_path, device or "npu:0")

    def _trace(self) -> list[dict[str, Any]]:
        """Kineto gives up each cycle's trace only once."""
        if self._exported[0] is not self._recorder.profiler or self._recorder.profiler is None:
            self._exported = (self._recorder.profiler, _output.trace_events(self._recorder))
        return self._exported[1]

    def _save(self, parent: str, worker: str | None) -> Path:
        info = {"config": self._config, "torch_npu_version": __version__, "cann_version": vars(torch.version)["cann"]}
        return _output.save(self._recorder, self._trace(), parent, worker, info, self.metadata)
