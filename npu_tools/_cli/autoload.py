"""The `torch.backends` entry point, which runs at the end of every `import torch`.

PrivateUse1 outranks CUDA and MPS as the current accelerator, so the device is registered only where someone has asked
for it: by installing a toolkit, or by setting NPU_BACKEND_RUNTIME.
"""

import importlib
import importlib.util
import os
import sys

from npu_tools import _locations


def autoload() -> None:
    if not (os.environ.get("NPU_BACKEND_RUNTIME") or _locations.has_toolkit()):
        return
    try:
        if importlib.util.find_spec("torch_npu") is None:
            importlib.import_module("npu_backend")
    except Exception as error:
        # Not warnings.warn, which a filter could turn into the failure of `import torch`.
        print(f"npu_backend: the npu device is not registered: {error}", file=sys.stderr)
