"""Adds vendors to a `vendors/` directory, and removes them.

A reader sees only what config.ini lists, so each change is prepared out of sight and takes effect in one rename. What
an interrupted change leaves behind is finished or cleared by the next one.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._opp import config
from npu_tools._opp.unpack import DEFAULT_VENDOR, check_vendor_name, unpack

_SCRATCH = ".npu-backend-scratch"
INTERIM = ".npu-backend-interim."  # followed by the vendor's name


def _clear(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return directory


def _stage_priority(vendors: Path, names: list[str]) -> Path:
    staged = vendors / _SCRATCH / "config.ini"
    with staged.open("wb") as file:
        file.write(config.with_priority(vendors / "config.ini", names))
        file.flush()
        os.fsync(file.fileno())
    if (vendors / "config.ini").exists():
        shutil.copymode(vendors / "config.ini", staged)
    return staged


def _set_priority(vendors: Path, names: list[str]) -> None:
    _stage_priority(vendors, names).replace((vendors / "config.ini").resolve())


def _swap_in(new: Path, target: Path) -> None:
    """Leaves the old directory, if there is one, beside `new`."""
    at_cwd, exchange = -100, 2
    if os.path.lexists(target):
        if ctypes.CDLL(None).renameat2(at_cwd, bytes(new), at_cwd, bytes(target), exchange) == 0:
            return
        target.rename(new.with_name("old"))  # the file system cannot exchange two names
    new.rename(target)


def _settle_interim(vendors: Path) -> None:
    """Gives a vendor that config.ini lists under its interim name its own name back."""
    listed = config.priority(vendors / "config.ini")
    for name in listed:
        if name.startswith(INTERIM):
            copy = vendors / _SCRATCH / "copy"
            shutil.copytree(vendors / name, copy, symlinks=True, copy_function=os.link)
            _swap_in(copy, vendors / name.removeprefix(INTERIM))
            _set_priority(vendors, [other.removeprefix(INTERIM) for other in listed])
    for leftover in vendors.glob(f"{INTERIM}*"):
        shutil.rmtree(leftover)


@contextlib.contextmanager
def _changing(vendors: Path) -> Iterator[Path]:
    """Locks the directory, and gives an empty scratch directory in it."""
    vendors.mkdir(parents=True, exist_ok=True)
    lock, scratch = os.open(vendors, os.O_RDONLY), vendors / _SCRATCH
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _clear(scratch)
        _settle_interim(vendors)
        yield _clear(scratch)
        os.fsync(lock)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.close(lock)


def deploy(package: Path, opp: Path, vendor: str | None = None, listed: bool = True) -> Path:
    """Installs the package, and puts it first in config.ini if it is to be `listed`. Returns its directory."""
    vendors = opp / "vendors"
    with _changing(vendors) as scratch:
        new = scratch / "new"
        named = unpack(package, new)
        vendor = check_vendor_name(next(name for name in (vendor, named, DEFAULT_VENDOR) if name is not None))
        target = vendors / vendor
        current = config.priority(vendors / "config.ini")
        others = [name for name in current if name != vendor]
        if not listed:
            (new / "bin").mkdir(exist_ok=True)
            (new / "bin/set_env.bash").unlink(missing_ok=True)
            rest = "${ASCEND_CUSTOM_OPP_PATH:+:$ASCEND_CUSTOM_OPP_PATH}"
            (new / "bin/set_env.bash").write_text(f"export ASCEND_CUSTOM_OPP_PATH={shlex.quote(str(target))}{rest}\n")
            _swap_in(new, target)
        elif vendor in current[1:]:
            # New files and a new priority have to appear at once, so the files first appear under another name.
            staged = _stage_priority(vendors, [INTERIM + vendor, *others])
            new.rename(vendors / (INTERIM + vendor))
            staged.replace((vendors / "config.ini").resolve())
            _settle_interim(vendors)
        else:
            staged = _stage_priority(vendors, [vendor, *others])
            _swap_in(new, target)
            staged.replace((vendors / "config.ini").resolve())
    return target


def remove(vendor: str, opp: Path) -> None:
    vendors = opp / "vendors"
    target = vendors / check_vendor_name(vendor)
    with _changing(vendors) as scratch:
        current = config.priority(vendors / "config.ini")
        if vendor not in current and not os.path.lexists(target):
            names = dict.fromkeys([*current, *(path.name for path in sorted(vendors.glob("[!.]*")) if path.is_dir())])
            raise UserError(f"there is no vendor '{vendor}' in {vendors}, which has {', '.join(names) or 'none'}")
        if vendor in current:
            _set_priority(vendors, [name for name in current if name != vendor])
        if os.path.lexists(target):
            target.rename(scratch / "old")
