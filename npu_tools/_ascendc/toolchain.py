"""The host's C++ compiler, and the flags and headers with which it compiles Ascend C."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import subprocess
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError

# Kernels pun types and let integers wrap, and a card fuses no multiplication with an addition unless it is asked to.
_FLAGS = shlex.split(
    "-std=c++17 -O1 -ftree-vectorize -fPIC -fno-strict-aliasing -fwrapv -ffp-contract=off -fno-math-errno "
    "-fno-trapping-math -fstack-clash-protection -Wno-narrowing"
)


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UserError(f"cannot split {variable} into words, as a shell would: {error}") from None


def compiler() -> list[str]:
    return _words_of("CXX") or ["c++"]


def users_flags() -> list[str]:
    return _words_of("CXXFLAGS")


def jobs() -> int:
    """How many compilers to run side by side."""
    given = os.environ.get("MAX_JOBS", "")
    return int(given) if given.isdecimal() and int(given) else len(os.sched_getaffinity(0))


def include_directory() -> Path:
    return _locations.simulator() / "include/ascendc"


@functools.cache
def headers() -> str:
    """The text of all that kernels compile against."""
    return "".join(path.read_text() for path in sorted(include_directory().rglob("*.h")))


@functools.cache
def version(command: tuple[str, ...]) -> str:
    return subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace").stdout


@functools.cache
def _has_f16c() -> bool:
    return "f16c" in Path("/proc/cpuinfo").read_text().split()


@functools.cache
def _optional_flags(command: tuple[str, ...]) -> list[str]:
    """Without this one, a variable that a kernel forgets to set holds what an earlier launch left on the stack."""
    flag = "-ftrivial-auto-var-init=zero"
    with contextlib.suppress(OSError):
        if not subprocess.run([*command, flag, "-E", "-x", "c++", os.devnull], capture_output=True).returncode:
            return [flag]
    return []


def flags() -> list[str]:
    """For any file that holds kernels."""
    for_this_processor = ["-mf16c"] if _has_f16c() else []
    return [*_FLAGS, *_optional_flags(tuple(compiler())), *for_this_processor, f"-I{include_directory()}"]
