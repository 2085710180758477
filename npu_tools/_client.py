"""Huawei's torch_npu wheel, as a client of the simulator."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from npu_tools import sim


def find_init_file() -> None:
    """torch_npu seeks its file for aclInit beside torch, and passes none if that fails. From CANN 8.3 it is needed."""
    torch_npu = sys.modules["torch_npu"]
    has_default_device = torch_npu.npu.utils._is_gte_cann_version("8.3.RC1")
    file = Path(torch_npu.__path__[0], "acl_default.json" if has_default_device else "acl.json")
    sim._library().npusimSetInitFile(os.fsencode(file))
