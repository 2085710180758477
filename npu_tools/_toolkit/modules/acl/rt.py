"""Addresses are integers, and each function returns the runtime's status, after any other result."""

import ctypes

from npu_tools._simulator import bindings


def get_device_count() -> tuple[int, int]:
    """Of the visible devices. It starts nothing, so a process may still fork, or change which are visible."""
    count = ctypes.c_uint32()
    status = bindings.library().aclrtGetDeviceCount(ctypes.byref(count))
    return count.value, status


def get_mem_info(attr: int) -> tuple[int, int, int]:
    """The free and the total bytes of this thread's device."""
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    status = bindings.library().aclrtGetMemInfo(attr, ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value, status


def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> int:
    return bindings.library().aclrtMemcpy(dst, dest_max, src, count, kind)


def __getattr__(name: str) -> object:
    raise AttributeError(f"acl.rt.{name} is not simulated")
