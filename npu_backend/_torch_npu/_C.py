"""The few names of torch_npu's extension module that libraries use."""

from __future__ import annotations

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

    class Options(torch._C._distributed_c10d.Backend.Options):
        """They tune a card's buffers and streams. No result depends on them."""

        __slots__ = "group_id", "hccl_config", "is_high_priority_stream", "op_timeout"

        def __init__(self) -> None:
            super().__init__("hccl", torch.distributed.constants.default_pg_timeout)
            self.op_timeout = datetime.timedelta(0)
            self.is_high_priority_stream = False
            self.hccl_config: dict[str, Any] = {}
            self.group_id = ""

    def __new__(cls, store: Any, rank: int, size: int, timeout: Options | datetime.timedelta | None = None) -> Any:
        """The last argument may be the options, which hold a timeout."""
        if not isinstance(timeout, datetime.timedelta):
            timeout = (timeout or cls.Options())._timeout
        return _backend.create_hccl_backend(store, rank, size, timeout)


_distributed_c10d = sys.modules[f"{__name__}._distributed_c10d"] = types.ModuleType(f"{__name__}._distributed_c10d")
vars(_distributed_c10d).update(
    ProcessGroupHCCL=ProcessGroupHCCL, __getattr__=missing_private_names(_distributed_c10d.__name__)
)
