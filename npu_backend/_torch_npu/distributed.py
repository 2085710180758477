from __future__ import annotations

import torch

from npu_backend import _C
from npu_tools._alias.finder import missing_names
from npu_tools._patch import Hook

from .utils import collect_env

_HOOK = Hook("Under the alias, adds names to `torch.distributed` and `torch.version`", "torch_npu adds them too")

__getattr__ = missing_names(__name__)


def is_hccl_available() -> bool:
    return "hccl" in torch.distributed.Backend.backend_list


def reinit_process_group(
    group: torch.distributed.ProcessGroup | None = None, rebuild_link: bool = True
) -> torch.distributed.ProcessGroup | None:
    """On a card this recovers a group's links after a fault. The group keeps its communicators here."""
    if not torch.distributed.is_initialized():
        raise RuntimeError("reinit_process_group needs a process group: call init_process_group first")
    return (group or torch.distributed.group.WORLD) if rebuild_link else None


def _get_hccl_comm_name(self: object, rankid: int, init_comm: bool = True) -> str:
    """The fused operators that communicate take `group._get_backend(device).get_hccl_comm_name(rank)`."""
    return _C.hccl_communicator_name(self)


def _add_to_torch() -> None:
    functions = {"is_hccl_available": is_hccl_available, "reinit_process_group": reinit_process_group}
    _HOOK.patch(torch.distributed, functions)
    _HOOK.patch(torch._C._distributed_c10d.Backend, {"get_hccl_comm_name": _get_hccl_comm_name})
    _HOOK.patch(torch.version, {"cann": collect_env.get_cann_version()})
