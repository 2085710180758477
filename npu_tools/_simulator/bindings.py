"""The simulator's calls, with their C types. csrc/ascend/npusim.h says what each does."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from npu_tools import _locations

# Each call's result, and then its parameters. A pointer to anything but text is a c_void_p.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    # Start-up
    "npusimSetInitFile": (None, c_char_p),
    "npusimSetCallbacks": (None, c_void_p),
    "npusimSetInterruptCheck": (None, c_void_p),
    "npusimSetLastWordsFile": (c_int, c_int),
    "npusimGetDeviceName": (c_char_p,),
    "npusimHasLegacyOperator": (c_int, c_char_p),
    # Findings
    "npusimNoteFinding": (None, c_char_p, c_char_p, c_char_p, c_char_p),
    "npusimNoteGap": (None, c_char_p),
    "npusimNoteFindingAt": (None, c_char_p, c_char_p, c_char_p, c_char_p, c_void_p, c_size_t),
    "npusimDescribeTimeline": (c_char_p, c_int),
    "npusimAccept": (None, c_char_p, c_char_p, c_char_p, c_char_p, c_char_p, c_char_p),
    "npusimSaveAsTorchNpu": (c_int,),
    "npusimLimitTorchOps": (c_int, c_bool),
    "npusimLimitSparseOps": (c_int, c_char_p, c_char_p, c_bool),
    "npusimRefuseCall": (c_bool, c_char_p, c_char_p, c_char_p, c_bool),
    "npusimWatchHostOps": (c_int, c_char_p, c_bool),
    "npusimEndOptimizerStep": (None, c_bool),
    # Controls
    "npusimStartTrace": (c_int, c_char_p, c_void_p),
    "npusimStopTrace": (c_int, c_int),
    "npusimCheckNan": (c_int, c_bool),
    "npusimAddFault": (c_int, c_char_p, c_void_p),
    "npusimRemoveFault": (c_int, c_int, c_void_p),
    # An allocator's blocks
    "npusimWantsBlocks": (c_bool,),
    "npusimBlockAllocated": (None, c_void_p, c_size_t),
    "npusimBlockFreed": (None, c_void_p),
    "npusimPastBlockEvent": (None, c_void_p, c_size_t, c_char_p, c_bool, c_bool, c_int),
    # Checked mode
    "npusimIsChecking": (c_bool,),
    "npusimNameStream": (c_int, c_void_p, c_char_p),
    "npusimRecycleBlock": (c_int, c_void_p, c_size_t, c_void_p),
    "npusimQueryEventForBlock": (c_int, c_void_p, c_void_p, c_void_p, c_size_t),
    # Collectives
    "npusimSetNextCommTimeout": (None, c_int64),
    "npusimDescribeNextCollective": (None, c_char_p),
    # Dry runs
    "npusimLabelBlock": (None, c_void_p, c_char_p),
    "npusimDescribePeak": (c_char_p, c_int),
    "npusimGuesses": (c_char_p,),
    "npusimNoteGuess": (None, c_char_p),
    "npusimSkipHostWork": (None,),
    "npusimMakeHostTensorUnknown": (None, c_void_p),
    "npusimReadHostTensor": (None, c_void_p),
    "npusimNoteBlindKernel": (None, c_char_p, c_bool, c_bool),
    "npusimLeaveOutDryWarning": (None,),
    # Triton kernels
    "npusimLaunchKernel": (c_int, c_char_p, c_int64, c_void_p, c_size_t, c_void_p, c_void_p),
    "npusimEndKernel": (c_int,),
    "npusimTakeRetiredKernel": (c_int64,),
    "npusimStopKernels": (c_int,),
    "npusimJudgeKernel": (c_int, c_int64, c_int64, c_int64, c_char_p, c_char_p),
    "npusimChecksKernels": (c_bool,),
    "npusimReportKernelBug": (c_int, c_char_p, c_char_p, c_char_p, c_char_p, c_bool, c_bool),
    "npusimBeginPrograms": (c_int, c_void_p, c_size_t),
    "npusimEndPrograms": (c_int, c_int, c_void_p),
    "npusimAccessFromKernel": (c_int, *[c_void_p] * 9),
}

# The calls of the vendor's interface that the tools make themselves.
_ACL_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_int, c_char_p),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclGetDeviceCapability": (c_int, c_uint32, c_int, c_void_p),
    "aclrtGetDeviceCount": (c_int, c_void_p),
    "aclrtGetMemInfo": (c_int, c_int, c_void_p, c_void_p),
    "aclrtGetSocName": (c_char_p,),
    "aclrtMemcpy": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_int),
    "aclrtSetDevice": (c_int, c_int),
}


class Frame(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("function", c_char_p), ("line", c_int))


def _load() -> ctypes.CDLL:
    import torch  # noqa: F401  (the simulator links torch's libraries)

    # A client may have loaded a copy of the simulator from elsewhere, and that is the one to control.
    with contextlib.suppress(OSError):
        loaded = ctypes.CDLL("libascendcl.so", mode=os.RTLD_NOLOAD)
        if not hasattr(loaded, "npusimStartTrace"):
            raise RuntimeError("this process runs on an Ascend toolkit, not on the simulator")
        return loaded
    return ctypes.CDLL(str(_locations.simulator() / "lib64/libascendcl.so"))


@functools.cache
def library() -> ctypes.CDLL:
    """The simulator, with the calls above as typed attributes."""
    loaded = _load()
    for name, (result, *parameters) in (SIGNATURES | _ACL_SIGNATURES).items():
        if function := getattr(loaded, name, None):
            function.restype, function.argtypes = result, parameters
    return loaded


def call(name: str, *arguments: object) -> None:
    """Makes a call that gives a status, or nothing. Raises the simulator's message if it fails."""
    if getattr(library(), name)(*arguments):
        raise RuntimeError(library().aclGetRecentErrMsg().decode(errors="replace"))
