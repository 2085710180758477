from __future__ import annotations

import os
import re
from pathlib import Path

from npu_backend import _C
from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)


def get_cann_version() -> str:
    """The toolkit's version or, as torch_npu says where there is no record of one, "not known"."""
    for info in Path(os.environ.get("ASCEND_HOME_PATH") or _C.runtime()[2]).glob("*/ascend_*_install.info"):
        if version := re.search(r"^version=(.+)$", info.read_text(), re.MULTILINE):
            return version[1].strip()
    return "not known"
