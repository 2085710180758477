"""Huawei's torch_npu wheel."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from npu_tools import _locations, _settings
from npu_tools._clients import wheel_install, wheel_profiler, wheel_sharing
from npu_tools._clients.client import Client, prepend
from npu_tools._clients.compilers import inductor, torchair
from npu_tools._findings.model import Finding, Kind
from npu_tools._patch import after_import
from npu_tools._simulator import bindings, chips

if TYPE_CHECKING:
    from npu_tools._simulator.wheel_blocks import History

# It finds operators with dlsym, and chooses among them by which exist, so the simulator cannot answer for those that it
# lacks. Only the error shows which one the program needed, and it blames the toolkit.
_NOT_IN_THE_LIBRARY = re.compile(r"\b(\w+) (?:or|and) \w+ not in lib\w+\.so")
_NO_FUNCTION = re.compile(r"Failed to find function (\w+)")
_BLAMES_THE_TOOLKIT = re.compile(r"(?:upgrade|update) (?:\w+ ){0,3}CANN|CANN version do(?:es)? not support", re.I)
_OPERATOR = re.compile(r"\b(aclnn[A-Z]\w*)")
_NO_KERNEL = re.compile(r"The operator '([\w:.]+)' is not currently supported on the NPU backend\.")
# Its own checks end in a code. One that speaks of what lies below the package may have met a gap of the simulator.
_OWN_REFUSAL = re.compile(r"(.+)\n\[ERROR\] .* ERR\d+ (?:\w+ feature not supported|OPS invalid type)")
_BELOW_THE_PACKAGE = re.compile(r"acl|cann\b|driver|hdk|hccl", re.I)


class Wheel(Client):
    module = "torch_npu"

    def title(self) -> str:
        return f"torch_npu {wheel_install.check_torch()}"

    def install(self) -> None:
        wheel_install.install()

    def path_entries(self) -> list[str]:
        return wheel_install.path_entries()

    def environment(self, settings: _settings.Settings) -> dict[str, str]:
        _locations.opp().mkdir(parents=True, exist_ok=True)
        variables = super().environment(settings)
        variables["LD_LIBRARY_PATH"] = prepend("LD_LIBRARY_PATH", [str(_locations.simulator() / "lib64")])
        # Starts the legacy interface only if it is used.
        variables["ACL_OP_INIT_MODE"] = os.environ.get("ACL_OP_INIT_MODE", "1")
        if settings.strict:
            variables["TORCH_NPU_FALLBACK_CPU_DISABLE"] = "1"
        # Its queue would launch operators on a thread of its own, which has no line of the user's.
        if settings.check or settings.check_nan or settings.dry:
            variables["TASK_QUEUE_ENABLE"] = "0"
        return variables

    def start(self) -> None:
        after_import(self.module, self._find_init_file)
        after_import(self.module, self._watch_its_fallback)
        after_import(self.module, wheel_sharing.install)
        after_import(self.module, wheel_profiler.record_only_the_host)
        after_import("torch", self._load_the_toolkit)
        sys.path.append(str(wheel_install.spare_packages()))
        torchair.install()
        inductor.install()
        super().start()

    def _load_the_toolkit(self) -> None:
        """The loader reads LD_LIBRARY_PATH when a process starts, which is before pytest has read its options."""
        for library in sorted(_locations.simulator().glob("lib64/*.so")):
            ctypes.CDLL(str(library))

    def _find_init_file(self) -> None:
        """It seeks its file for aclInit beside torch, and passes none if that fails. From CANN 8.3 it is needed."""
        torch_npu = sys.modules[self.module]
        has_default_device = torch_npu.npu.utils._is_gte_cann_version("8.3.RC1")
        file = Path(torch_npu.__path__[0], "acl_default.json" if has_default_device else "acl.json")
        bindings.library().npusimSetInitFile(os.fsencode(file))

    def _watch_its_fallback(self) -> None:
        from npu_tools._alias import wheel_kernels

        bindings.call("npusimWatchHostOps", " ".join(wheel_kernels.host_ops()).encode(), True)

    def block_history(self) -> History:
        from npu_tools._simulator import wheel_blocks

        return wheel_blocks.history()

    def explain(self, message: str) -> Finding | None:
        if lacking := _NO_KERNEL.search(message):
            reason = "torch_npu has no kernel for it with these operands, and no fallback"
            return Finding(Kind.REFUSED, lacking[1], reason=reason, source="torch_npu's own error")
        if finding := torchair.explain(message) or inductor.explain(message):
            return finding
        refusal = _OWN_REFUSAL.match(message)
        if refusal and not _BELOW_THE_PACKAGE.search(refusal[1]):
            return Finding(Kind.REFUSED, "this call", reason=refusal[1], source="torch_npu's own error")
        named = _NOT_IN_THE_LIBRARY.search(message) or _NO_FUNCTION.search(message)
        if not named and not _BLAMES_THE_TOOLKIT.search(message):
            return None
        named = named or _OPERATOR.search(message)
        what = named[1].removesuffix("GetWorkspaceSize") if named else "what this call needs"
        toolkit, since = _settings.from_environment().cann, chips.first_toolkit(what)
        if toolkit and since:
            reason = f"{what} came with CANN {since}, and the simulator was told to be CANN {toolkit}"
            return Finding(Kind.REFUSED, what, reason=reason)
        reason = f"the simulator lacks {what}: it is not simulated. No toolkit is in use, so upgrading will not help"
        return Finding(Kind.NOT_SIMULATED, what if named else "", reason=reason)
