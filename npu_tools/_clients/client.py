"""What every client of the simulator has in common."""

from __future__ import annotations

import abc
import importlib
import os
from typing import TYPE_CHECKING

from npu_tools import _locations
from npu_tools._findings.model import Finding
from npu_tools._patch import after_import
from npu_tools._settings import Settings
from npu_tools._toolkit import home

if TYPE_CHECKING:
    from npu_tools._simulator.wheel_blocks import History


def prepend(variable: str, entries: list[str]) -> str:
    return os.pathsep.join(dict.fromkeys(filter(None, [*entries, *os.environ.get(variable, "").split(os.pathsep)])))


class Client(abc.ABC):
    module: str  # whose import registers the device

    @abc.abstractmethod
    def title(self) -> str:
        """How a verdict names it."""

    @abc.abstractmethod
    def install(self) -> None: ...

    def path_entries(self) -> list[str]:
        """What Python's path needs. Raises a UserError if the client cannot run."""
        return []

    def environment(self, settings: Settings) -> dict[str, str]:
        """The variables with which a process, and its children, run on the simulator."""
        return settings.variables() | {
            "NPU_BACKEND_RUNTIME": "sim",
            # Autoload would start whichever backend is installed.
            "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
            "ASCEND_HOME_PATH": str(home.for_version(settings.cann)),
            "ASCEND_OPP_PATH": str(_locations.opp()),
        }

    def start(self) -> None:
        """In each Python process of a run, before the program. On a card, `import torch` loads torch_npu."""
        after_import("torch", lambda: importlib.import_module(self.module))

    def block_history(self) -> History | None:
        """For a client whose allocator does not show the simulator its blocks as they come and go."""
        return None

    def explain(self, message: str) -> Finding | None:
        """What an error of the client's own means, if the simulator never saw the call."""
        return None
