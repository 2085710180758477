"""Counts the instructions of pieces of Python with Valgrind's callgrind, by the library that executes them."""

from __future__ import annotations

import collections
import ctypes
import gc
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import Work

CALLS = 200
_CONTROLS = """
#include <valgrind/callgrind.h>
extern "C" void instrument(int on) {
  if (on) {
    CALLGRIND_START_INSTRUMENTATION;
  } else {
    CALLGRIND_STOP_INSTRUMENTATION;
  }
}
extern "C" void zero() { CALLGRIND_ZERO_STATS; }
extern "C" void dump(const char* name) { CALLGRIND_DUMP_STATS_AT(name); }
"""


def _count(work: dict[str, Work], controls: ctypes.CDLL) -> None:
    controls.instrument(1)
    for name, piece in work.items():
        for _ in range(CALLS // 4):
            piece()
        controls.zero()
        for _ in range(CALLS):
            piece()
        controls.dump(name.encode())
    controls.instrument(0)


def count_each(work: dict[str, Work]) -> None:
    """For the module that `run` starts. Until now nothing is instrumented, so its imports cost little.

    What malloc costs depends on all that it has done before, by a tenth of a small op. A new thread has a new heap.
    """
    gc.disable()
    for piece in work.values():
        piece()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_count, work, ctypes.CDLL(sys.argv[1])).result()


def read(profile: Path) -> tuple[str, dict[str, float]]:
    """The name of the work, and each library's instructions in one call."""
    name, library = "", ""
    counts: dict[str, float] = collections.defaultdict(float)
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        if line.startswith("desc: Trigger: Client Request: "):
            name = line.split(": ", 3)[3]
        elif line.startswith("ob="):
            library = os.path.basename(line.removeprefix("ob="))
        elif line.startswith("calls="):
            next(lines)  # the callee's cost, which is listed again under its own library
        elif line[:1].isdigit():
            counts[library] += int(line.split()[1]) / CALLS
    return name, counts


def run(module: str, directory: Path, **variables: str) -> dict[str, dict[str, float]]:
    """For each piece of the module's work, each library's instructions in one call. Profiles stay in `directory`."""
    if not shutil.which("valgrind"):
        sys.exit("counting instructions needs Valgrind and its headers: apt-get install valgrind")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    controls = directory / "controls.so"
    compiler = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-x", "c++", "-", "-o", str(controls)]
    subprocess.run(compiler, input=_CONTROLS, text=True, check=True)

    options = ["--instr-atstart=no", "--compress-strings=no", "--compress-pos=no", "--read-inline-info=no"]
    valgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={directory}/profile", *options]
    environment = os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"} | variables
    subprocess.run([*valgrind, sys.executable, "-m", module, str(controls)], env=environment, check=True)
    counts = {}
    for profile in sorted(directory.glob("profile.*"), key=lambda path: int(path.suffix[1:])):
        name, by_library = read(profile)
        counts[name] = by_library
        profile.rename(directory / f"{name}.callgrind")
    return counts
