"""Collectives of Python objects, whose bytes a dry run may not carry."""

from __future__ import annotations

import collections
import functools
import pickle
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from npu_tools._dry import letters
from npu_tools._patch import Hook
from npu_tools._simulator import bindings

_HOOK = Hook(
    "In a dry run, wraps the unpickling of what a collective brings. Under `--ranks`, replaces those collectives",
    "A pickle cannot be made up, nor left out as a large payload is",
)
_calls: collections.Counter[str] = collections.Counter()


def _next_address(route: str) -> str:
    _calls[route] += 1
    return f"{route} #{_calls[route]}"


def _members(group: Any) -> list[int]:
    return dist.get_process_group_ranks(group or dist.group.WORLD)


def _global_rank(group: Any, rank: int | None, in_group: int | None) -> int | None:
    return rank if in_group is None else _members(group)[in_group]


def _route_from(source: int, group: Any) -> str:
    return f"from {source} to {_members(group)}"


def _receive(objects: list[Any], sent: list[Any] | None, source: int | None) -> None:
    if sent is not None:
        objects[:] = sent
    elif all(each is None for each in objects):
        sender = "the rank that sends it" if source is None else f"rank {source}"
        raise RuntimeError(
            f"dry run: rank {dist.get_rank()} needs an object that only {sender} knows. Name that rank before this "
            "one in --rank, or use a real launcher in place of --ranks"
        )
    else:
        bindings.library().npusimNoteGuess(b"this rank's own objects stood in for those that another would send")


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    pickled = pickle.dumps(obj)
    for rank in range(dist.get_world_size(group)):
        object_list[rank] = pickle.loads(pickled)


def gather_object(
    obj: Any, object_gather_list: Any = None, dst: int | None = None, group: Any = None, group_dst: int | None = None
) -> None:
    if dist.get_rank() == (_global_rank(group, dst, group_dst) or 0):
        all_gather_object(object_gather_list, obj, group)


def broadcast_object_list(
    object_list: list[Any], src: int | None = None, group: Any = None, device: Any = None, group_src: int | None = None
) -> None:
    if dist.get_rank(group) < 0:
        return
    source = _global_rank(group, src, group_src) or 0
    address = _next_address(f"broadcast {_route_from(source, group)}")
    if source == dist.get_rank():
        letters.post(address, object_list)
    else:
        _receive(object_list, letters.fetch(address), source)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Any = None,
    group_src: int | None = None,
) -> None:
    if dist.get_rank(group) < 0:
        return
    source = _global_rank(group, src, group_src) or 0
    address = _next_address(f"scatter {_route_from(source, group)}")
    if source == dist.get_rank():
        letters.post(address, scatter_object_input_list)
    shares = letters.fetch(address)
    _receive(scatter_object_output_list, shares and [shares[dist.get_rank(group)]], source)


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Any = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    letters.post(_next_address(f"from {dist.get_rank()} to {_global_rank(group, dst, group_dst)}"), object_list)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Any = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int | None:
    source = _global_rank(group, src, group_src)
    _receive(object_list, letters.fetch(_next_address(f"from {source} to {dist.get_rank()}")), source)
    return source


def do_without_peers() -> None:
    functions: list[Callable[..., Any]] = [all_gather_object, gather_object, broadcast_object_list]
    functions += [scatter_object_list, send_object_list, recv_object_list]
    for module in (dist, c10d):
        _HOOK.patch(module, {function.__name__: function for function in functions})


def explain_lost_objects() -> None:
    unpickle = c10d._tensor_to_object

    @functools.wraps(unpickle)
    def unpickle_or_explain(*args: Any, **kwargs: Any) -> Any:
        try:
            return unpickle(*args, **kwargs)
        except (pickle.UnpicklingError, EOFError) as error:
            raise RuntimeError("dry run: an object did not arrive, as a collective carries at most 1 MiB") from error

    _HOOK.patch(c10d, {"_tensor_to_object": unpickle_or_explain})
