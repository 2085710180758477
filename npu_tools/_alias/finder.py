"""Makes `import torch_npu` load npu_backend/_torch_npu. Nothing is ever installed under that name."""

from __future__ import annotations

import dis
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType
from typing import Any

from npu_tools import _locations
from npu_tools._alias import wheel_names
from npu_tools._findings import process
from npu_tools._findings.model import Finding, Kind
from npu_tools._patch import Hook

_HOOK = Hook("Under the alias, adds an import hook", "To answer `import torch_npu`, and `importlib.metadata` for it")
# These look for names in every module that is loaded.
_PROBERS = ("pickle", "cloudpickle", "dill", "torch", "unittest", "inspect")


def version() -> str:
    """That of the torch_npu release which goes with the installed torch."""
    from importlib import metadata

    return metadata.version("torch").partition("+")[0]


def advice(qualified: str) -> str:
    """What to do about a name that only the real package has."""
    if not _locations.uses_the_simulator() or "._" in qualified:  # nothing is on record for private names
        return "It needs the real package"
    if wheel_names.runs_on_the_simulator(qualified):
        return "To run the real package on the simulator, use `npu-backend run --client torch_npu`"
    return "It is not simulated, so it would fail under the real package too"


def _note_if_real(qualified: str, caller: FrameType) -> str | None:
    """The error's message, if the real package has this name."""
    if not wheel_names.exists(qualified):
        return None
    for frame, _ in traceback.walk_stack(caller):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("importlib", "_frozen_importlib", "npu_tools"):
            if package != "torch":  # which looks for optional hooks in every device's module
                process.note(Finding(Kind.MISSING, qualified, reason=advice(qualified)))
            break
    return f"{qualified} is in Huawei's torch_npu, but not in npu_backend's alias of it. {advice(qualified)}."


def missing_names(module: str, otherwise: Callable[[str], Any] | None = None) -> Callable[[str], Any]:
    """A module's `__getattr__`. `otherwise` is the one that it had."""

    def explain(name: str) -> Any:
        qualified, caller = f"{module}.{name}", sys._getframe(1)
        try:
            if otherwise is not None:
                return otherwise(name)
        except AttributeError:
            if not wheel_names.exists(qualified):
                raise
        # The real package loads its submodules when they are first named.
        path = vars(sys.modules[module]).get("__path__")
        if path and wheel_names.exists(qualified) and PathFinder.find_spec(qualified, path):
            return importlib.import_module(qualified)
        message = _note_if_real(qualified, caller)
        # hasattr() needs an AttributeError, but `from ... import` would replace one with a message of its own.
        if message and dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
            raise ImportError(message)
        raise AttributeError(message or f"module '{module}' has no attribute '{name}'")

    return explain


def missing_private_names(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose names are not on record, so that any may be the real package's."""

    def explain(name: str) -> Any:
        qualified = f"{module}.{name}"
        if not name.startswith("__") and sys._getframe(1).f_globals.get("__name__", "").split(".")[0] not in _PROBERS:
            process.note(Finding(Kind.MISSING, qualified, reason=advice(qualified)))
        raise AttributeError(f"{qualified} is not in npu_backend's alias of torch_npu. {advice(qualified)}.")

    return explain


def _distribution() -> Any:
    from importlib import metadata

    class Alias(metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return {
                "METADATA": f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {version()}\n"
                "Summary: npu_backend's alias of torch_npu\n",
                "top_level.txt": "torch_npu\n",
            }.get(filename)

        def locate_file(self, path: Any) -> Any:
            return _locations.package() / path

    return Alias()


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name == "torch_npu":
            return importlib.util.spec_from_file_location(name, _locations.package() / "_torch_npu/__init__.py")
        if name.startswith(("torchair.", "npugraph_ex.")):  # those that the alias has are loaded with it
            process.note(Finding(Kind.MISSING, name, reason=advice(name)))
            raise ModuleNotFoundError(f"{name} is not in npu_backend's alias of torch_npu. {advice(name)}.")
        is_absent = name.startswith("torch_npu.") and PathFinder.find_spec(name, path) is None
        if is_absent and (message := _note_if_real(name, sys._getframe(1))):
            raise ModuleNotFoundError(message)
        return None

    @staticmethod
    def find_distributions(context: Any = None) -> Iterator[Any]:
        """Answers importlib.metadata. A search of given directories, as pip makes, is about files, and finds none."""
        name, path = getattr(context, "name", None), getattr(context, "path", sys.path)
        if path is sys.path and (name is None or re.sub(r"[-_.]+", "_", name.lower()) == "torch_npu"):
            yield _distribution()


def install() -> None:
    if _Finder in sys.meta_path:
        return
    if "torch_npu" in sys.modules:
        raise RuntimeError("torch_npu has been imported already, so it cannot become an alias")
    _HOOK.add_finder(_Finder)
