"""The simulator's C interface through ctypes, with no backend in between."""

import ctypes
import mmap
from ctypes import byref, c_double, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

from npu_tools._simulator import bindings

FLOAT, FLOAT16, INT64, DOUBLE = 0, 1, 9, 11
H2D, D2H, D2D = 1, 2, 3
_DTYPES = {
    np.dtype("float32"): FLOAT,
    np.dtype("float16"): FLOAT16,
    np.dtype("int64"): INT64,
    np.dtype("float64"): DOUBLE,
}


def _convert(argument):
    if isinstance(argument, np.ndarray):
        return c_void_p(argument.ctypes.data)
    if isinstance(argument, list | tuple):
        return (c_int64 * len(argument))(*argument)
    return c_int64(argument) if isinstance(argument, int) else argument


def raw(name, *arguments, returns=ctypes.c_int):
    function = bindings.library()[name]
    function.restype = returns
    return function(*map(_convert, arguments))


class Failure(Exception):
    pass


def call(name, *arguments):
    status = raw(name, *arguments)
    if status != 0:
        raise Failure(f"{status} {raw('aclGetRecentErrMsg', returns=ctypes.c_char_p).decode()}")


def fails(status, cause=""):
    return pytest.raises(Failure, match=f"^{status} .*{cause}")


def get(name, *arguments, kind=c_void_p, last=False):
    """Calls a function whose first (or last) parameter receives its result."""
    result = kind()
    call(name, *arguments, byref(result)) if last else call(name, byref(result), *arguments)
    return result.value


def upload(array):
    address = get("aclrtMallocAlign32", array.nbytes, 0)
    call("aclrtMemcpy", address, array.nbytes, array, array.nbytes, H2D)
    return address


def download(address, shape, dtype=np.float32):
    array = np.empty(shape, dtype)
    call("aclrtMemcpy", array, array.nbytes, address, array.nbytes, D2H)
    return array


def view(address, sizes, storage, strides=None, offset=0, dtype=FLOAT, format=2):
    return raw(
        "aclCreateTensor", sizes, len(sizes), dtype, strides, offset, format, [storage], 1, address, returns=c_void_p
    )


def tensor(array):
    """A descriptor of a device copy of the array, and the copy's address."""
    address = upload(array)
    return view(address, array.shape, array.size, dtype=_DTYPES[array.dtype]), address


def scalar(value):
    return raw("aclCreateScalar", byref(c_double(value)), DOUBLE, returns=c_void_p)


def plan(name, *arguments):
    size, executor = c_uint64(), c_void_p()
    call(name + "GetWorkspaceSize", *arguments, byref(size), byref(executor))
    return size.value, executor.value


def launch(name, *arguments, stream=None):
    size, executor = plan(name, *arguments)
    call(name, get("aclrtMalloc", size, 0) if size else None, size, executor, stream)


def memory_info():
    free, total = c_size_t(), c_size_t()
    call("aclrtGetMemInfo", 1, byref(free), byref(total))
    return free.value, total.value


def resident():
    """The bytes of this process that are in the host's memory."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
