"""Keeps a dry run from the user's files. csrc/file_guard is the library that each of its processes preloads."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import getpass
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError

# The letters of csrc/file_guard/run.h.
_GUARDED, _BYTECODE, _CACHE, _FLAT, _FREE = "gbclf"
_NOT_WORTH_KEEPING = {"__pycache__", ".pytest_cache"}
_CACHE_VARIABLES = (
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_XET_CACHE",
    "HF_MODULES_CACHE",
    "MODELSCOPE_CACHE",
    "TORCH_EXTENSIONS_DIR",
    "TRITON_CACHE_DIR",
    "CCACHE_DIR",
    "PIP_CACHE_DIR",
    "PYTHONPYCACHEPREFIX",
)


def _inductor_cache() -> str:
    """Its default is in the temporary folder, which the run moves."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid_{os.getuid()}"
    return os.environ.get("TORCHINDUCTOR_CACHE_DIR") or os.path.join(tempfile.gettempdir(), f"torchinductor_{user}")


def _caches() -> Iterator[str]:
    """Not those of data sets, which a program may fill with what its model computes."""
    home = os.path.expanduser("~")
    common = os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache"
    hugging_face = os.environ.get("HF_HOME") or f"{common}/huggingface"
    yield from (f"{hugging_face}/{name}" for name in ("hub", "xet", "modules"))
    yield from (f"{common}/{name}" for name in ("modelscope/hub", "torch_extensions", "ccache", "pip", "npu_backend"))
    yield (os.environ.get("TORCH_HOME") or f"{common}/torch") + "/hub"
    yield (os.environ.get("TRITON_HOME") or home) + "/.triton"
    yield _inductor_cache()
    yield from filter(None, map(os.environ.get, _CACHE_VARIABLES))


def _rules(folder: Path) -> Iterator[tuple[str, str]]:
    yield _BYTECODE, "/"
    yield from ((_FREE, system) for system in ("/dev", "/proc", "/sys"))
    yield _FLAT, "/dev/shm"
    yield from ((_CACHE, os.path.expanduser(cache)) for cache in _caches())
    yield _BYTECODE, sys.prefix  # which may be in the working directory
    yield _GUARDED, os.getcwd()
    yield _FREE, str(folder)
    if trace := os.environ.get("NPU_SIM_TRACE"):
        yield _FREE, trace


def _set_up(folder: Path) -> dict[str, str]:
    library = _locations.simulator() / "preload/libfile_guard.so"
    if not library.is_file():
        raise UserError(f"a dry run needs {library} to guard your files. Install npu_backend again")
    if set(str(folder)) & {" ", ":"}:
        raise UserError(f"a dry run cannot use {folder.parent}: set TMPDIR to a folder with no space or colon")
    for name in ("files", "removed", "tmp"):
        (folder / name).mkdir()
    link = folder / library.name
    link.symlink_to(library)
    rules = (kind + os.path.realpath(path).rstrip("/") for kind, path in _rules(folder))
    (folder / "rules").write_bytes(b"".join(os.fsencode(rule) + b"\0" for rule in rules))
    return {
        "LD_PRELOAD": ":".join(filter(None, [os.environ.get("LD_PRELOAD"), str(link)])),
        "TMPDIR": str(folder / "tmp"),
        "TORCHINDUCTOR_CACHE_DIR": _inductor_cache(),
    }


@functools.cache
def _library() -> ctypes.CDLL | None:
    process = ctypes.CDLL(None)
    if not hasattr(process, "npuguardFolder"):
        return None
    process.npuguardFolder.restype = ctypes.c_char_p
    process.npuguardLift.restype, process.npuguardLift.argtypes = ctypes.c_bool, [ctypes.c_bool]
    process.npuguardLeaveFree.restype, process.npuguardLeaveFree.argtypes = ctypes.c_bool, [ctypes.c_char_p]
    return process


def of_this_process() -> Path | None:
    """The folder of the guard that is over this process."""
    library = _library()
    return Path(os.fsdecode(library.npuguardFolder())) if library else None


@contextlib.contextmanager
def lifted() -> Iterator[None]:
    """For the run's own outputs. It holds for this thread alone."""
    library = _library()
    before = library and library.npuguardLift(True)
    try:
        yield
    finally:
        if library:
            library.npuguardLift(before)


def leave_free(path: str) -> None:
    """For an output of the run's that other code writes, in this process."""
    if library := _library():
        with lifted():
            path = os.path.realpath(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
        if not library.npuguardLeaveFree(os.fsencode(path)):
            raise UserError(f"the dry run has too many rules to let {path} be written")


def written(folder: Path) -> Path | None:
    """The innermost folder that has all that the program wrote, if it wrote anything."""
    places = []
    with lifted():
        for place, folders, names in os.walk(folder / "files"):
            folders[:] = set(folders) - _NOT_WORTH_KEEPING
            if names:
                places.append(place)
    return Path(os.path.commonpath(places)) if places else None


@contextlib.contextmanager
def for_children() -> Iterator[tuple[Path, dict[str, str]]]:
    """Gives a guard's folder, and the variables that put a process under it. Only what it wrote is kept afterwards."""
    if folder := of_this_process():
        yield folder, {}
        return
    folder = Path(os.path.realpath(tempfile.mkdtemp(prefix="npu-dry-")))
    try:
        yield folder, _set_up(folder)
    finally:
        if not written(folder):
            shutil.rmtree(folder / "files", ignore_errors=True)
        for name in ("removed", "tmp"):
            shutil.rmtree(folder / name, ignore_errors=True)
        with contextlib.suppress(OSError):
            for entry in folder.iterdir():
                if entry.name != "files":
                    entry.unlink()
            folder.rmdir()
