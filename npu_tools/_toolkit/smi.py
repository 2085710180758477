"""`npu-smi info`: lists the simulated devices."""

from __future__ import annotations

import ctypes
import sys

from npu_tools._simulator import bindings


def main() -> None:
    if sys.argv[1:] not in (["info"], ["info", "-m"]):
        sys.exit(f"npu-smi {' '.join(sys.argv[1:])} is not simulated; `info` and `info -m` are")
    library, count = bindings.library(), ctypes.c_uint32()
    bindings.call("aclInit", None)
    bindings.call("aclrtGetDeviceCount", ctypes.byref(count))
    name = library.aclrtGetSocName().decode().replace("Ascend", "Ascend ")
    print(f"{'NPU ID':<16}{'Chip ID':<16}{'Chip Logic ID':<16}Chip Name")
    for index in range(count.value):
        print(f"{index:<16}{0:<16}{index:<16}{name}")
    if sys.argv[2:] == []:
        print("These devices are simulated.")
