"""`npu-backend run`: sets the environment, and becomes the program, whose signals and exit status are then its own."""

from __future__ import annotations

import os
import signal
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

from npu_tools import _ledger, _locations, _report
from npu_tools._clients import wheel_install
from npu_tools._errors import UserError

CLIENTS = ("npu_backend", "torch_npu", "vllm-ascend")


def _prepend(name: str, entries: list[str]) -> str:
    return os.pathsep.join(dict.fromkeys(filter(None, [*entries, *os.environ.get(name, "").split(os.pathsep)])))


def variables(
    client: str,
    *,
    devices: int | None,
    strict: bool,
    check: bool,
    check_nan: bool,
    chip: str | None,
    cann: str | None = None,
) -> dict[str, str]:
    """The variables with which a process, and its children, run on the simulator."""
    path = [str(Path(__file__).with_name("_site"))]
    more = {}
    if client == "vllm-ascend":
        from npu_tools._clients.vllm import environment

        client, more = "torch_npu", environment.variables() | {"_NPU_BACKEND_VLLM": "1"}
        path += environment.path_entries()
    # Autoload would start whichever backend is installed, so it is off, and _site starts the chosen one.
    result = {"NPU_BACKEND_RUNTIME": "sim", "TORCH_DEVICE_BACKEND_AUTOLOAD": "0", "_NPU_BACKEND_CLIENT": client}
    if devices is not None:
        result["NPU_SIM_DEVICES"] = str(devices)
    if chip is not None:
        result |= {"NPU_SIM_CHIP": chip, "NPU_BACKEND_REFUSALS": "error"}
    if cann is not None:
        result["NPU_SIM_CANN"] = cann
    if strict:
        result |= {"NPU_BACKEND_FALLBACK": "error", "TORCH_NPU_FALLBACK_CPU_DISABLE": "1"}
    # torch_npu's queue would launch operators on a thread of its own, which has no line of the user's.
    if check or os.environ.get("NPU_SIM_CHECK") == "1":
        result |= {"NPU_SIM_CHECK": "1", "TASK_QUEUE_ENABLE": "0"}
    if check_nan or os.environ.get("NPU_SIM_CHECK_NAN") == "1":
        result |= {"NPU_SIM_CHECK_NAN": "1", "TASK_QUEUE_ENABLE": "0"}
    if client == "torch_npu":
        path += wheel_install.path_entries()
        _locations.opp().mkdir(parents=True, exist_ok=True)
        result |= {
            "LD_LIBRARY_PATH": _prepend("LD_LIBRARY_PATH", [str(_locations.simulator() / "lib64")]),
            # Starts the legacy interface only if it is used.
            "ACL_OP_INIT_MODE": os.environ.get("ACL_OP_INIT_MODE", "1"),
        }
    toolkit = {"ASCEND_HOME_PATH": str(_locations.simulator()), "ASCEND_OPP_PATH": str(_locations.opp())}
    return result | more | toolkit | {"PYTHONPATH": _prepend("PYTHONPATH", path)}


def run(command: list[str], settings: dict[str, str], report: str | None) -> NoReturn:
    if not command:
        raise UserError("nothing to run: give a .py file, -m MODULE, or a command")
    if command[0] in ("-m", "-c") or command[0].endswith(".py"):
        command = [sys.executable, *command]
    # This environment's own commands, such as torchrun, are found even if it is not activated.
    environment = {**os.environ, **settings}
    environment["PATH"] = _prepend("PATH", [*settings.get("PATH", "").split(os.pathsep), sysconfig.get_path("scripts")])
    if report is not None:
        environment["_NPU_BACKEND_REPORT"] = _report.start_file(report, environment.get("NPU_SIM_CHIP"))
    # This run has a summary of its own. One that it is part of is told that it will not hear from this process.
    _ledger.append(process=os.getpid())
    environment |= {_ledger.VARIABLE: "", "_NPU_BACKEND_PROGRAM": str(os.getpid())}
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"npu-backend: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
