"""torch_npu takes a priority for a new stream, and raises when it is asked for one."""

from __future__ import annotations

from npu_tools._findings import process


def _refuse(name: str) -> None:
    reason = "it cannot tell streams' priorities. Keep the number that the stream was made with"
    process.refuse(f"torch.npu.Stream.{name}", reason, "Ascend/pytorch, torch_npu/csrc/npu/Stream.cpp", RuntimeError)


def priority(stream: object) -> int:
    _refuse("priority")
    return 0


def priority_range() -> tuple[int, int]:
    _refuse("priority_range")
    return (0, 0)
