"""`npu-backend info`."""

from __future__ import annotations

import importlib.metadata
import os
import platform
from collections.abc import Iterator

from npu_tools._clients.backend import Backend
from npu_tools._opp import listing


def version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _describe_backend() -> Iterator[tuple[str, str]]:
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    backend = importlib.import_module(Backend.module)
    npu = backend.npu

    name, reason, root = backend._C.runtime()
    yield "runtime", f"{name}, because {reason}"
    yield "libraries", os.path.join(root, "lib64")
    npu.init()
    yield "devices", str(npu.device_count())
    for index in range(npu.device_count()):
        properties = npu.get_device_properties(index)
        yield f"npu:{index}", f"{properties.name}, {properties.total_memory / 2**30:.4g} GiB"
    yield "packages", ", ".join(map(str, listing.searched())) or "none"


def print_info() -> int:
    """Prints as much as can be found out. Returns 1 if the device cannot be used."""

    def show(label: str, text: str) -> None:
        print(f"{label + ':':<14}{text}", flush=True)

    show("npu_backend", version("npu_backend"))
    show("torch", version("torch"))
    show("python", f"{platform.python_version()} on {platform.machine()}")
    try:
        for label, text in _describe_backend():
            show(label, text)
    except Exception as error:
        show("unusable", str(error))
        return 1
    return 0
