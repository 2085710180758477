"""Addresses are integers, and each function returns the runtime's status."""

from npu_tools._simulator import bindings


def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> int:
    return bindings.library().aclrtMemcpy(dst, dest_max, src, count, kind)


def __getattr__(name: str) -> object:
    raise AttributeError(f"acl.rt.{name} is not simulated")
