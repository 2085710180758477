"""triton.runtime.libentry, whose decorator only makes launches of compiled kernels cheaper."""

from collections.abc import Callable
from typing import TypeVar

Kernel = TypeVar("Kernel")


def libentry() -> Callable[[Kernel], Kernel]:
    return lambda kernel: kernel
