"""What must hold before the library is loaded, because loading it otherwise aborts or fails obscurely."""

import contextlib
import ctypes
import json
import os

import torch


def check() -> None:
    try:
        with open(os.path.join(os.path.dirname(__file__), "_build.json")) as file:
            built_for = json.load(file)["torch"]
    except FileNotFoundError:
        raise ImportError("npu_backend has not been built: run `make build`, or install it with pip") from None
    if built_for.split(".")[:2] != torch.__version__.split(".")[:2]:
        raise ImportError(
            f"npu_backend was built against torch {built_for}, but torch {torch.__version__} is installed. "
            "Install that version, or rebuild npu_backend with `pip install --no-build-isolation`."
        )

    # An extension that was imported first has loaded our own library.
    with contextlib.suppress(OSError):
        ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libnpu_backend.so.2"), mode=os.RTLD_NOLOAD)
        return
    owner = torch._C._get_privateuse1_backend_name()
    if owner != "privateuseone" or torch._C._dispatch_has_backend_fallback(torch._C.DispatchKey.PrivateUse1):
        advice = "If that is torch_npu, leave out `import npu_backend`: `npu-backend run` starts either, by --client."
        hint = f" {advice}" if owner == "npu" else ""
        raise ImportError(
            f"PyTorch's PrivateUse1 device is already claimed by a backend named '{owner}', "
            f"and a process can have only one.{hint}"
        )
