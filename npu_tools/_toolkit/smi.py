"""`npu-smi info`: lists the simulated devices."""

from __future__ import annotations

import ctypes
import sys

from npu_tools import sim


def main() -> None:
    if sys.argv[1:] not in (["info"], ["info", "-m"]):
        sys.exit(f"npu-smi {' '.join(sys.argv[1:])} is not simulated; `info` and `info -m` are")
    library, count = sim._library(), ctypes.c_uint32()
    library.aclrtGetSocName.restype = ctypes.c_char_p
    sim._call("aclInit", None)
    sim._call("aclrtGetDeviceCount", ctypes.byref(count))
    name = library.aclrtGetSocName().decode().replace("Ascend", "Ascend ")
    print(f"{'NPU ID':<16}{'Chip ID':<16}{'Chip Logic ID':<16}Chip Name")
    for index in range(count.value):
        print(f"{index:<16}{0:<16}{index:<16}{name}")
    if sys.argv[2:] == []:
        print("These devices are simulated.")
