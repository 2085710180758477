"""The toy backend with every chapter of docs/guide/ added. Importing this does nothing: `load()` makes the device."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

PYTHON_CHAPTERS = ["ch04_fallback", "ch05_generator", "ch06_autocast", "ch07_distributed", "ch08_sparse", "ch09_saving"]


def load():
    """Gives the device's name."""
    # toy_backend.py loads the library of this name if there is one, and so gets the chapters' C++ with its own.
    if importlib.util.find_spec("_toy_kernels") is None:
        from torch.utils import cpp_extension

        library = cpp_extension.load("_toy_kernels", [str(Path(__file__).with_name("all.cpp"))], is_python_module=False)
        sys.path.append(os.path.dirname(library))
    backend = importlib.import_module("toy_backend")
    for chapter in PYTHON_CHAPTERS:
        importlib.import_module(f"{__name__}.{chapter}")
    return backend.NAME


def autoload():
    """Every `import torch` ends by calling this, once the package is installed."""
    import torch

    is_free = torch._C._get_privateuse1_backend_name() == "privateuseone"
    if os.environ.get("TOY_BACKEND") == "1" and is_free:
        load()
