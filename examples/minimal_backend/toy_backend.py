"""Importing this adds a device to PyTorch."""

import importlib.util
import types
from pathlib import Path

import torch
from torch.utils import cpp_extension

NAME = "toy"  # change this line, and the device is yours

torch.utils.rename_privateuse1_backend(NAME)
torch.utils.generate_methods_for_privateuse1_backend()  # Tensor.toy(), Tensor.is_toy and Module.toy()

# This becomes torch.toy, as there is torch.cuda.
module = types.ModuleType(f"torch.{NAME}")
torch._register_device_module(NAME, module)

# Loading the library runs its registrations. It is the one that setup.py built, or else is compiled now.
if (built := importlib.util.find_spec("_toy_kernels")) is not None:
    torch.ops.load_library(built.origin)
else:
    cpp_extension.load("toy_kernels", [str(Path(__file__).with_suffix(".cpp"))], is_python_module=False)

# These are what PyTorch itself calls, from optimizers, tracing and torch.manual_seed.
vars(module).update(
    is_available=lambda: True,
    is_initialized=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    manual_seed_all=lambda seed: None,  # the fallback draws from the CPU's generator
    _is_in_bad_fork=lambda: False,
)
