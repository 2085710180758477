"""The folder that ASCEND_HOME_PATH names in a run. Programs read the toolkit's version from a file in it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import tempfile
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._simulator import chips

_VERSION_FILE = Path(f"{platform.machine()}-linux", "ascend_toolkit_install.info")


def _link_all_but(name: str, source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.name != name:
            with contextlib.suppress(FileExistsError):
                (target / entry.name).symlink_to(entry)


def _make(home: Path, version: str) -> None:
    """Another run may be doing the same."""
    simulator, file = _locations.simulator(), home / _VERSION_FILE
    _link_all_but(file.parent.name, simulator, home)
    _link_all_but(file.name, simulator / file.parent.name, file.parent)
    if not file.exists():
        descriptor, draft = tempfile.mkstemp(dir=file.parent)
        with open(descriptor, "w") as stream:
            stream.write(f"version={version}\n")
        os.replace(draft, file)


def for_version(version: str | None) -> Path:
    """The simulator's own is of the latest version. An older one is links to it in the user's cache, and that file."""
    simulator = _locations.simulator()
    if version is None or version == chips.toolkits()[-1]:
        return simulator
    home = _locations.cache() / "toolkits" / hashlib.sha256(bytes(simulator)).hexdigest()[:16] / version
    try:
        _make(home, version)
    except OSError as error:
        fix = "Set XDG_CACHE_HOME to a folder that can be written"
        raise UserError(f"cannot make the folder of CANN {version}, {home}: {error.strerror}. {fix}") from None
    return home
