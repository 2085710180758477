"""Installs a directory whole or not at all, however the command ends and however many run at once."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from npu_tools._errors import UserError


@dataclasses.dataclass(frozen=True)
class Staging:
    """An install in progress."""

    scratch: Path
    lock: int

    @property
    def directory(self) -> Path:
        """What becomes the installed directory."""
        return self.scratch / "new"

    def pip_install(self, what: str, *arguments: str, python: str | Path = sys.executable) -> None:
        """pip's downloads stay in the scratch directory. If it outlives this process, it goes on holding the lock."""
        command = [str(python), "-m", "pip", "install", *arguments]
        environment = os.environ | {"TMPDIR": str(self.scratch)}
        if subprocess.run(command, env=environment, pass_fds=[self.lock]).returncode != 0:
            raise UserError(f"pip could not fetch {what}; its message is above")


@contextlib.contextmanager
def _locked(directory: Path) -> Iterator[int]:
    lock = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another install into {directory}", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock
    finally:
        os.close(lock)


@contextlib.contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    fatal = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def install_once(target: Path, mark: str, fill: Callable[[Staging], None]) -> None:
    """Unless `target` has an entry named `mark`, replaces it with the directory that `fill` stages."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target.parent) as lock:
        for of_a_killed_install in target.parent.glob("tmp*"):
            shutil.rmtree(of_a_killed_install, ignore_errors=True)
        if (target / mark).exists():
            return
        with _unwinding_on_termination(), tempfile.TemporaryDirectory(prefix="tmp", dir=target.parent) as scratch:
            staging = Staging(Path(scratch), lock)
            fill(staging)
            if target.exists():
                target.rename(staging.scratch / "old")
            staging.directory.rename(target)
