"""Copies a vendor's files out of a package, which is a directory or a self-extracting archive. No script is run."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import io
import lzma
import os
import re
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from npu_tools._errors import UserError
from npu_tools._opp import elf

DEFAULT_VENDOR = "customize"
LIBRARY = "op_api/lib/libcust_opapi.so"
MAX_BYTES = 2 << 30
MAX_FILES = 20_000
_SUBTREES = ("op_api", "op_impl", "op_proto", "framework")


@dataclasses.dataclass
class _Entry:
    path: PurePosixPath
    size: int = 0
    mode: int = 0
    open: Callable[[], IO[bytes] | None] | None = None  # for a file
    link: str | None = None


def check_vendor_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name):
        raise UserError(f"'{name}' is a bad vendor name: use up to 64 letters, digits, '_' and '-'")
    return name


def _payload(package: Path) -> bytes:
    """The archive after the script. makeself's header gives the script's lines, and the archive's size and sums."""
    if package.stat().st_size > MAX_BYTES:
        raise UserError(f"the package is larger than the limit of {MAX_BYTES >> 30} GiB")
    data = package.read_bytes()
    script = data[: 1 << 17].partition(b"\0")[0].decode(errors="replace")
    lines = re.search(r'^skip="(\d{1,9})"|offset=`head -n (\d{1,9}) ', script, re.MULTILINE)
    size = re.search(r'^filesizes="(\d{1,18})"', script, re.MULTILINE)
    if lines is None or size is None:
        raise UserError(f"{package} is not a .run package, or is truncated")
    payload = data.split(b"\n", int(lines[1] or lines[2]))[-1]
    if len(payload) < int(size[1]):
        raise UserError(f"{package} is truncated: its archive has {len(payload)} of {size[1]} bytes")
    payload = payload[: int(size[1])]
    for variable, algorithm in (("SHA", hashlib.sha256), ("MD5", hashlib.md5)):
        stated = re.search(rf'^{variable}="0*([0-9a-f]*)"', script, re.MULTILINE)
        if stated and stated[1] and algorithm(payload).hexdigest().lstrip("0") != stated[1]:
            raise UserError(f"{package} is damaged: its {variable} checksum does not match")
    return payload


def _archive_entries(archive: tarfile.TarFile) -> Iterator[_Entry]:
    for member in archive:
        path = PurePosixPath(member.name)
        if member.issym():
            yield _Entry(path, link=member.linkname)
        elif member.isdir():
            yield _Entry(path)
        elif member.isfile() or member.islnk():
            size = archive.getmember(member.linkname).size if member.islnk() else member.size
            yield _Entry(path, size, member.mode, functools.partial(archive.extractfile, member))
        else:
            raise UserError(f"{path} in the package is not a file, a directory or a link")


def _directory_entries(root: Path, directory: Path) -> Iterator[_Entry]:
    for child in sorted(directory.iterdir()):
        path, status = PurePosixPath(child.relative_to(root)), child.lstat()
        if stat.S_ISLNK(status.st_mode):
            yield _Entry(path, link=os.readlink(child))
        elif stat.S_ISDIR(status.st_mode):
            yield _Entry(path)
            yield from _directory_entries(root, child)
        elif stat.S_ISREG(status.st_mode):
            yield _Entry(path, status.st_size, status.st_mode, functools.partial(io.FileIO, child))
        else:
            raise UserError(f"{path} in the package is not a file, a directory or a link")


def _within_limits(entries: Iterator[_Entry]) -> list[_Entry]:
    accepted, size = [], 0
    for entry in entries:
        accepted.append(entry)
        size += entry.size
        if entry.path.is_absolute() or ".." in entry.path.parts:
            raise UserError(f"the path {entry.path} in the package leaves the target directory")
        if len(accepted) > MAX_FILES or size > MAX_BYTES:
            raise UserError(f"the package is past the limit of {MAX_FILES} files or {MAX_BYTES >> 30} GiB")
    return accepted


def _vendor_root(entries: list[_Entry], package: Path) -> tuple[PurePosixPath, str | None]:
    """The directory that holds op_api and its kin, and the vendor's name if the layout gives one."""
    roots = set()
    for entry in entries:
        depth = next((i for i, part in enumerate(entry.path.parts) if part in _SUBTREES), None)
        if depth is not None:
            roots.add(PurePosixPath(*entry.path.parts[:depth]))
    roots = {root for root in roots if root.parent.name == "vendors"} or roots
    if len(roots) != 1:
        found = "several vendors" if roots else f"none of {', '.join(_SUBTREES)}"
        raise UserError(f"{package} must hold one vendor's operators, but it holds {found}")
    root = roots.pop()
    located = package.resolve() / root if package.is_dir() else root
    return root, located.name if located.parent.name == "vendors" else None


def _write(entries: list[_Entry], target: Path) -> None:
    # Links are made last, so that nothing is ever written through one.
    for entry in sorted(entries, key=lambda entry: entry.link is not None):
        path = target / entry.path
        if not path.parent.resolve().is_relative_to(target):
            raise UserError(f"the path {entry.path} in the package leaves the target directory")
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.link is not None:
            path.symlink_to(entry.link)
        elif entry.open is None:
            path.mkdir(exist_ok=True)
        else:
            with entry.open() or io.BytesIO() as source, path.open("wb") as sink:
                shutil.copyfileobj(source, sink)
                sink.flush()
                os.fsync(sink.fileno())
            path.chmod(0o755 if entry.mode & 0o100 else 0o644)
    for entry in entries:
        # Going out and back in by the staging directory's name would stop working once that is renamed.
        if entry.link is not None and (
            os.path.normpath(entry.path.parent / entry.link).startswith(("../", "/"))
            or not Path(os.path.realpath(target / entry.path)).is_relative_to(target)
        ):
            raise UserError(f"the link {entry.path} -> {entry.link} in the package leaves the target directory")


def unpack(package: Path, target: Path) -> str | None:
    """Fills the new directory `target`. Returns the vendor's name, if the package has one."""
    if not package.exists():
        raise UserError(f"{package} does not exist")
    if (package / "op.json").exists() or (package / "op_host").is_dir():
        raise UserError(f"{package} is a project: run `npu-backend op build` on it, and deploy the .run file")
    try:
        with contextlib.ExitStack() as stack:
            if package.is_dir():
                entries = _within_limits(_directory_entries(package, package))
            else:
                archive = stack.enter_context(tarfile.open(fileobj=io.BytesIO(_payload(package))))
                entries = _within_limits(_archive_entries(archive))
            root, vendor = _vendor_root(entries, package)
            inside = [e for e in entries if e.path.is_relative_to(root) and e.path != root]
            target.mkdir()
            _write([dataclasses.replace(e, path=e.path.relative_to(root)) for e in inside], target.resolve())
    except (tarfile.TarError, EOFError, KeyError, RecursionError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{package} is damaged, or is compressed with other than gzip, bzip2 or xz: {error}") from None
    if (target / LIBRARY).exists():
        elf.check_loadable(target / LIBRARY)
    return vendor
