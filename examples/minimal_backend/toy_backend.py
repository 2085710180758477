"""Importing this makes "toy" a PyTorch device."""

import importlib.util
import types
from pathlib import Path

import torch
from torch.utils import cpp_extension

# Loading the library runs its registrations. It is the one that setup.py built, or else is compiled now.
if (built := importlib.util.find_spec("_toy_kernels")) is not None:
    torch.ops.load_library(built.origin)
else:
    cpp_extension.load("toy_kernels", [str(Path(__file__).with_suffix(".cpp"))], is_python_module=False)

# torch.toy. These are what PyTorch itself calls, from optimizers and from torch.manual_seed.
module = types.ModuleType("torch.toy")
vars(module).update(
    is_available=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    manual_seed_all=lambda seed: None,  # the fallback draws from the CPU's generator
    _is_in_bad_fork=lambda: False,
)

torch.utils.rename_privateuse1_backend("toy")
torch._register_device_module("toy", module)
torch.utils.generate_methods_for_privateuse1_backend()  # Tensor.toy(), Tensor.is_toy and Module.toy()
