"""Writes an output whole or not at all, and never over a file of another kind."""

from __future__ import annotations

import dataclasses
import itertools
import os
import pickletools
import shutil
from collections.abc import Callable
from pathlib import Path

from npu_tools import _file_guard
from npu_tools._errors import UserError


@dataclasses.dataclass(frozen=True)
class Output:
    kind: str  # as messages name it
    path: str
    is_of_this_kind: Callable[[Path], bool]

    def _refusal(self, why: object) -> UserError:
        return UserError(f"cannot write the {self.kind} to {self.path}: {why}")

    def _target(self) -> Path:
        """A link is written through."""
        target = Path(os.path.realpath(self.path))
        if not os.path.exists(self.path):
            return target
        if not target.is_file():
            raise self._refusal("it needs a regular file, and that is not one")
        # An empty file is one that mktemp made, unless it is a package's __init__.py.
        is_blank = target.stat().st_size == 0 and target.suffix != ".py"
        if not is_blank and not self.is_of_this_kind(target):
            raise self._refusal(f"that file is not an earlier {self.kind}, so it is left as it is")
        if not os.access(target, os.W_OK):
            raise self._refusal("that file is read-only")
        return target

    @_file_guard.lifted()
    def _stage(self, content: bytes | None) -> None:
        try:
            target = self._target()
            staged = target.with_name(f".npu-backend-{os.urandom(8).hex()}")
            try:
                with staged.open("xb") as file:
                    file.write(content or b"")
                if content is not None:
                    if target.exists():
                        shutil.copymode(target, staged)
                    staged.replace(target)
            finally:
                staged.unlink(missing_ok=True)
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def check(self) -> None:
        """Raises the UserError that writing would, and changes nothing."""
        self._stage(None)

    def write(self, content: bytes) -> None:
        self._stage(content)


def _is_snapshot(path: Path) -> bool:
    """It is not unpickled, which could run anything."""
    with path.open("rb") as file:
        head = file.read(4096)  # in another kind of file, a step may seem to be of any length
    try:
        start = [argument for _, argument, _ in itertools.islice(pickletools.genops(head), 16)]
    except ValueError:
        return False
    return next((each for each in start if isinstance(each, str)), None) == "segments"


def snapshot(path: str) -> Output:
    return Output("snapshot", path, _is_snapshot)
