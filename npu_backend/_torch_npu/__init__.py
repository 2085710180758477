"""What `import torch_npu` gives once the alias is on. npu_tools/_alias loads this directory under that name."""

import sys

import torch

from npu_backend import _C as _backend
from npu_backend import npu
from npu_tools._alias.finder import missing_names

from . import _C, _formats, _npu_extras, _serving, distributed, dynamo, optim, testing, utils
from ._memory import empty_with_swapped_memory
from .version import __version__

__getattr__ = missing_names("torch_npu")

_npu_extras.add_to(npu)
dynamo._register()
sys.modules.update(
    {
        "torch_npu" + name.removeprefix("torch"): module
        for name, module in sys.modules.items()
        if name.startswith("torch.npu")
    }
)
distributed._add_to_torch()
globals().update({name: getattr(torch.ops.npu, name) for name in _backend.fused_operators()})
globals().update({name: getattr(_serving, name) for name in _serving.__all__})
npu_format_cast = _formats.npu_format_cast

__all__ = [
    "_C",
    "__version__",
    "distributed",
    "dynamo",
    "empty_with_swapped_memory",
    "npu",
    "optim",
    "testing",
    "utils",
]
