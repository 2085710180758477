"""Addresses are integers, and each function returns the runtime's status."""

from ctypes import c_size_t, c_void_p

from npu_tools import sim


def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> int:
    return sim._library().aclrtMemcpy(c_void_p(dst), c_size_t(dest_max), c_void_p(src), c_size_t(count), kind)


def __getattr__(name: str) -> object:
    raise AttributeError(f"acl.rt.{name} is not simulated")
