"""A profile's directory, laid out as torch_npu lays it out.

WORKER_PID_TIME_ascend_pt/
    profiler_info.json, profiler_metadata.json
    FRAMEWORK/                 what was recorded, in a form of the alias's own
    ASCEND_PROFILER_OUTPUT/    what `analyse` makes of that
"""

from __future__ import annotations

import csv
import datetime
import json
import os
import socket
import tempfile
from pathlib import Path
from typing import Any

import torch

_RECORDING = "FRAMEWORK/recording.json"


def trace_events(recorder: Any) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        recorder.export_chrome_trace(f"{scratch}/trace.json")
        return json.loads(Path(scratch, "trace.json").read_text())["traceEvents"]


def _operators(recorder: Any) -> list[dict[str, Any]]:
    """No unit of the device is told from another, so the columns for the AI cores are those for the whole device."""
    return [
        {
            "Name": event.name,
            "Input Shapes": ";".join(",".join(map(str, shape)) for shape in event.input_shapes or ()),
            "Call Stack": ";\n".join(event.stack or ()),
            "Host Self Duration(us)": event.self_cpu_time_total,
            "Host Total Duration(us)": event.cpu_time_total,
            "Device Self Duration(us)": event.self_device_time_total,
            "Device Total Duration(us)": event.device_time_total,
            "Device Self Duration With AICore(us)": event.self_device_time_total,
            "Device Total Duration With AICore(us)": event.device_time_total,
        }
        for event in recorder.events()
        if event.device_type == torch.autograd.DeviceType.CPU
        and not event.name.startswith(("ProfilerStep", "acl", "["))
    ]


def _kernels(trace: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"Device_id": event["pid"], "Name": event["name"], "Start Time(us)": event["ts"], "Duration(us)": event["dur"]}
        for event in trace
        if event.get("cat") == "kernel"
    ]


def _memory(trace: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {
            "Component": "PTA",
            "Timestamp(us)": event["ts"],
            "Total Allocated(MB)": event["args"]["Total Allocated"] / 2**20,
            "Total Reserved(MB)": event["args"]["Total Reserved"] / 2**20,
            "Device Type": f"NPU:{event['args']['Device Id']}",
        }
        for event in trace
        if event["name"] == "[memory]" and event["args"]["Device Type"] == torch.autograd.DeviceType.PrivateUse1.value
    ]


def _rank() -> str | None:
    return os.environ.get("RANK", str(torch.distributed.get_rank()) if torch.distributed.is_initialized() else None)


def save(
    recorder: Any, trace: list[dict[str, Any]], parent: str, worker: str | None, info: dict[str, Any], metadata: Any
) -> Path:
    time = datetime.datetime.now().strftime("%Y%m%d%H%M%S%f")[:-3]
    directory = Path(parent, f"{worker or socket.gethostname()}_{os.getpid()}_{time}_ascend_pt")
    (directory / _RECORDING).parent.mkdir(parents=True)
    (directory / _RECORDING).write_text(json.dumps({"trace": trace, "operators": _operators(recorder)}))
    suffix, rank = ("", {}) if _rank() is None else (f"_{_rank()}", {"rank_id": _rank()})
    (directory / f"profiler_info{suffix}.json").write_text(json.dumps(info | rank, indent=4, default=str))
    (directory / "profiler_metadata.json").write_text(json.dumps(metadata))
    return directory


def analyse(path: Path) -> None:
    """`path` is a profile's directory, or one that holds several."""
    directories = [found for found in [path, *sorted(path.glob("*_ascend_pt"))] if (found / _RECORDING).is_file()]
    if not directories:
        raise FileNotFoundError(f"{path} holds no profile that npu_backend's alias of torch_npu recorded")
    for directory in directories:
        recording, output = json.loads((directory / _RECORDING).read_text()), directory / "ASCEND_PROFILER_OUTPUT"
        output.mkdir(exist_ok=True)
        (output / "trace_view.json").write_text(json.dumps(recording["trace"]))
        tables = {
            "operator_details.csv": recording["operators"],
            "kernel_details.csv": _kernels(recording["trace"]),
            "memory_record.csv": _memory(recording["trace"]),
        }
        for name, rows in tables.items():
            if rows:
                with open(output / name, "w", newline="") as file:
                    csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        (output / "analyse.done").touch()
