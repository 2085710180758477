"""Makes a Python process a part of a run: starts the client once torch is imported, and hands in how it ended.

Python gets here before the program by either of two ways. site/sitecustomize.py is on the run's PYTHONPATH, and
npu_backend.pth serves a child that has its own, or that ignores it as `python -I` does.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import functools
import os
import sys

from npu_tools import _settings, _toolkit, _triton
from npu_tools._cli import stores
from npu_tools._clients import mindspeed, registry
from npu_tools._clients.client import Client
from npu_tools._findings import journal, process
from npu_tools._findings.baseline import Baseline
from npu_tools._findings.model import Finding
from npu_tools._patch import after_import

# Set only within a run, unlike the variable by which a user chooses the client.
CLIENT = "_NPU_BACKEND_CLIENT"
CLIENT_PATH = "_NPU_BACKEND_CLIENT_PATH"


class Member:
    """This process, once it has imported its client."""

    def __init__(self, client: Client) -> None:
        from multiprocessing import util

        from npu_tools._findings import steps

        self._client, self._npu = client, sys.modules[client.module].npu
        self._has_handed_in = False
        self._dry_run = None
        settings = _settings.from_environment()
        if settings.baseline:
            Baseline(settings).accept_in_this_process()
        steps.watch()
        if settings.dry:
            from npu_tools._dry.watch import Watch

            self._dry_run = Watch(self._npu, client.block_history(), settings)
        # The client has registered its own, so it shuts down after this.
        atexit.register(self._at_exit)
        util.register_after_fork(self, Member._after_fork)

    def _after_fork(self) -> None:
        """The children that multiprocessing forks run its finalisers, and no atexit functions."""
        from multiprocessing import util

        # A copy of a process that had started the device has only that one's figures.
        if not self._npu._is_in_bad_fork():
            util.Finalize(None, self.hand_in_memory, exitpriority=0)

    def _at_exit(self) -> None:
        if error := process.uncaught_error():
            process.note_failure(error, self.explain(error))
        self.hand_in_memory()

    def explain(self, error: BaseException) -> Finding | None:
        """Hands in what the client makes of the error, if anything."""
        for each in process.chain(error):
            if finding := self._client.explain(process.message_of(each)):
                process.note(finding, each)
                return finding
        return None

    def one_test(self) -> contextlib.AbstractContextManager[None]:
        return self._dry_run.one_test() if self._dry_run else contextlib.nullcontext()

    def hand_in_memory(self) -> None:
        if self._has_handed_in or not self._npu.is_initialized():
            return
        self._has_handed_in = True
        devices = process.devices_used(self._npu)
        if self._dry_run:
            self._dry_run.finish(devices)
        for device in devices:
            journal.append("device", **dataclasses.asdict(device))


_member: Member | None = None


def _join(client: Client) -> None:
    global _member
    _member = Member(client)


def explain(error: BaseException) -> Finding | None:
    return _member.explain(error) if _member else None


def one_test() -> contextlib.AbstractContextManager[None]:
    return _member.one_test() if _member else contextlib.nullcontext()


def hand_in_memory() -> None:
    if _member:
        _member.hand_in_memory()


@functools.cache
def start() -> None:
    client = registry.find(os.environ[CLIENT])
    entries = filter(None, os.environ.get(CLIENT_PATH, "").split(os.pathsep))
    sys.path[:0] = [entry for entry in entries if entry not in sys.path]
    sys.path.append(str(_toolkit.MODULES))  # last, so that it hides no module of the program's
    stores.keep_on_loopback()
    client.start()
    after_import(client.module, lambda: _join(client))
    after_import("triton", _triton.install)
    after_import(mindspeed.BUILDERS, mindspeed.install)
