"""Follows a dry run: tells the simulator what each block holds, shows progress, and stops after some steps."""

from __future__ import annotations

import collections
import contextlib
import gc
import json
import os
import pickle
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.optim import optimizer as optimizers
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from npu_tools._dry import host, objects, sharding, steps, weights
from npu_tools._errors import UserError
from npu_tools._findings import files, forecast, journal
from npu_tools._findings.model import Device
from npu_tools._patch import after_import
from npu_tools._settings import Settings
from npu_tools._simulator import bindings, wheel_blocks

_SECONDS_BETWEEN_PROGRESS = 10


def _plain_npu_tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if is_traceable_wrapper_subclass(value):
            yield from _plain_npu_tensors(getattr(value, name) for name in value.__tensor_flatten__()[0])
        elif (
            isinstance(value, torch.Tensor)
            and value.device.type == "npu"
            and value.layout == torch.strided
            and not is_fake(value)
        ):
            yield value


class Watch:
    """Made once the client has been imported."""

    def __init__(self, npu: Any, history: wheel_blocks.History | None, settings: Settings) -> None:
        self._npu, self._history, self._settings = npu, history, settings
        self._rank = settings.rank[0] if settings.rank else 0
        self._library = bindings.library()
        self._reserved: collections.Counter[int] = collections.Counter()
        self._started = self._last_progress = time.monotonic()
        torch.nn.modules.module.register_module_forward_hook(self._after_forward)
        optimizers.register_optimizer_step_pre_hook(lambda optimizer, *_: self._label_optimizer(optimizer))
        optimizers.register_optimizer_step_post_hook(self._after_step)
        self._steps = steps.Steps(settings.steps, lambda what: self._library.npusimNoteGuess(what.encode()))
        host.skip_large_work()
        objects.explain_lost_objects()
        after_import("transformers.modeling_utils", weights.do_without)
        after_import("torch.distributed.tensor._sharding_prop", sharding.search_once)
        if self._history:
            self._history.is_kept = bool(settings.snapshot)
            npu._lazy_call(wheel_blocks.started)
        elif settings.snapshot:
            npu._lazy_call(lambda: npu.memory._record_memory_history(stacks="python"))
        if settings.ranks:
            from npu_tools._dry import ranks

            ranks.stand_for_all(self._rank, settings.ranks)

    @contextlib.contextmanager
    def one_test(self) -> Iterator[None]:
        self._steps.start_again()
        with contextlib.suppress(steps.EnoughSteps):
            yield

    def _label(self, kind: bytes, tensors: Iterable[object]) -> None:
        blocks = collections.defaultdict(list)
        for tensor in _plain_npu_tensors(tensors):
            blocks[tensor.get_device()].append(tensor.untyped_storage().data_ptr())
        for device, addresses in blocks.items():
            if self._history:
                self._history.label(device, addresses, kind)
            else:
                for address in addresses:
                    self._library.npusimLabelBlock(address, kind)

    def _catch_up(self, *, is_last: bool = False) -> None:
        """A history that is kept for a snapshot can only be read whole, so that is done once."""
        if self._history and self._npu.is_initialized() and (is_last or not self._history.is_kept):
            self._history.catch_up()

    def _label_parameters(self, parameters: list[torch.Tensor]) -> None:
        self._label(b"parameters", parameters)
        self._label(b"gradients", (each.grad for each in parameters if each.is_leaf))

    def _label_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        self._label_parameters([each for group in optimizer.param_groups for each in group["params"]])
        states = (state.values() for state in optimizer.state.values() if isinstance(state, dict))
        self._label(b"optimizer_state", (value for values in states for value in values))

    def _after_forward(self, module: torch.nn.Module, *_: object) -> None:
        if not torch.compiler.is_compiling():
            self._label_parameters(list(module.parameters(recurse=False)))
            self._show_progress()

    def _after_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        self._label_optimizer(optimizer)
        self._catch_up()
        if self._npu.is_initialized():
            device = self._npu.current_device()
            self._reserved[device] = max(self._reserved[device], self._npu.max_memory_reserved(device))
        self._show_progress()

    def _show_progress(self) -> None:
        now = time.monotonic()
        if now - self._last_progress >= _SECONDS_BETWEEN_PROGRESS and self._npu.is_initialized():
            self._last_progress, peak = now, self._npu.max_memory_allocated() / 2**30
            self._catch_up()
            progress = f"{now - self._started:.0f} s, {self._steps.count} steps, peak so far {peak:.2f} GiB"
            print(f"npu-backend: dry run: {progress}", file=sys.stderr)

    def _label_what_is_left(self) -> None:
        """A program that ran out of memory may not have reached a hook."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for each in gc.get_objects():
                if issubclass(type(each), torch.nn.Module) and "_parameters" in vars(each):
                    self._label_parameters(list(each.parameters(recurse=False)))
                elif issubclass(type(each), torch.optim.Optimizer) and {"state", "param_groups"} <= vars(each).keys():
                    self._label_optimizer(each)

    def _write_snapshot(self, path: str) -> None:
        has_peers = os.environ.get("WORLD_SIZE", "") not in ("", "1") and not self._settings.ranks
        if has_peers and (rank := os.environ.get("RANK")):
            path = f"{path}.{rank}"
        try:
            files.snapshot(path).write(pickle.dumps(self._npu.memory._snapshot()))
        except UserError as error:
            journal.append("unwritten", why=str(error))

    def _describe(self, device: Device) -> None:
        peak = json.loads(self._library.npusimDescribePeak(device.device))
        device.location, device.timeline = peak["location"], peak["timeline"]
        held = device.held = peak["held"]
        # torch_npu's history leaves out what its allocator adds to a block rather than split it.
        held["temporaries"] = held.get("temporaries", 0) + max(device.peak_allocated - sum(held.values()), 0)
        # The program may have reset the allocator's own peaks.
        device.peak_allocated = sum(held.values())
        device.peak_reserved = max(device.peak_reserved, self._reserved[device.device], device.peak_allocated)
        device.fits = self._npu.memory_stats(device.device)["num_ooms"] == 0
        device.rank = self._rank if self._settings.ranks else None
        device.usable = peak["usable"]
        is_nominal = peak["usable"] == device.capacity and not self._settings.memory
        device.allowance = forecast.allowance(device.capacity, peak["usable"], is_nominal=is_nominal)

    def finish(self, devices: list[Device]) -> None:
        """Adds to each device's figures, and hands in the rest of the forecast."""
        self._library.npusimLeaveOutDryWarning()
        self._label_what_is_left()
        self._catch_up(is_last=True)
        for device in devices:
            self._describe(device)
        too_soon = self._steps.has_stopped_the_program and self._settings.steps == 1
        guesses = json.loads(self._library.npusimGuesses())
        journal.append("dry", steps=self._steps.count, stopped_too_soon=too_soon, guesses=guesses)
        if self._settings.snapshot:
            self._write_snapshot(self._settings.snapshot)
