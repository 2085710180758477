"""The few names of torch_npu's extension module that libraries use."""

from __future__ import annotations

import dataclasses
import datetime
import sys
import types
from typing import Any

import torch

from npu_backend import _C as _backend
from npu_tools._alias.finder import missing_private_names

__getattr__ = missing_private_names(__name__)


class _BackendType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C._distributed_c10d.Backend) and instance.name() == "hccl"


class ProcessGroupHCCL(metaclass=_BackendType):
    """Stands for the class of this backend's process groups."""

    @dataclasses.dataclass(slots=True)
    class Options:
        """They tune a card's buffers and streams. No result depends on them."""

        backend: str = "hccl"
        op_timeout: datetime.timedelta = datetime.timedelta(0)
        is_high_priority_stream: bool = False
        global_ranks_in_group: list[int] = dataclasses.field(default_factory=list)
        hccl_config: dict[str, Any] = dataclasses.field(default_factory=dict)
        group_id: str = ""
        group_name: str = ""
        _timeout: datetime.timedelta = torch.distributed.constants.default_pg_timeout

    def __new__(cls, store: Any, rank: int, size: int, timeout: Options | datetime.timedelta | None = None) -> Any:
        """The last argument may be the options, which hold a timeout."""
        if not isinstance(timeout, datetime.timedelta):
            timeout = (timeout or cls.Options())._timeout
        return _backend.create_hccl_backend(store, rank, size, timeout)


_distributed_c10d = sys.modules[f"{__name__}._distributed_c10d"] = types.ModuleType(f"{__name__}._distributed_c10d")
vars(_distributed_c10d).update(
    ProcessGroupHCCL=ProcessGroupHCCL, __getattr__=missing_private_names(_distributed_c10d.__name__)
)
