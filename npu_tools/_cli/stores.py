"""Keeps the stores of `torch.distributed` on loopback, if that is where the program has asked for them.

PyTorch opens a store on every interface whatever its address, and anyone who reaches one can change its keys.
"""

from __future__ import annotations

import functools
import ipaddress
import os
import socket
import sys
from typing import Any

from npu_tools._patch import Hook, after_import

_STORE_HOOK = Hook(
    "In a run, wraps the constructor of `TCPStore`",
    "A store at a loopback address would listen on every interface",
)
_AGENT_HOOK = Hook(
    "In a run, wraps the constructor of torchrun's `RendezvousParameters`",
    "An agent that meets on loopback would open its workers' store under the machine's name",
)
_RENDEZVOUS = "torch.distributed.elastic.rendezvous.api"
# With either of these a job spans machines, and its first may still call itself localhost.
_NETWORK_VARIABLES = ("HCCL_IF_IP", "HCCL_SOCKET_IFNAME")
_PLACE_OF_THE_SOCKET = 3  # among the store's parameters that follow `is_master`


def _loopback_address(host: str) -> str | None:
    """No other name is looked up: a machine's own may lead to loopback here, and to this machine from elsewhere."""
    if host == "localhost":
        return "127.0.0.1"
    try:
        return host if ipaddress.ip_address(host).is_loopback else None
    except ValueError:
        return None


def _spans_machines() -> bool:
    named = filter(None, map(os.environ.get, _NETWORK_VARIABLES))
    return any(value not in ("lo", "=lo") and not _loopback_address(value) for value in named)


def _listen(host: str, port: int) -> socket.socket | None:
    address = _loopback_address(host)
    if address is None or _spans_machines():
        return None
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, backlog=socket.SOMAXCONN)
    except (OSError, OverflowError, TypeError):
        # torch then shares the store that this process has on that port, or raises the error that programs know.
        return None


def _bind_stores() -> None:
    store_class = sys.modules["torch"].distributed.TCPStore
    construct = store_class.__init__

    @functools.wraps(construct)
    def construct_on_loopback(
        store: Any, host_name: str, port: int, world_size: Any = None, is_master: Any = False, *rest: Any, **named: Any
    ) -> None:
        has_a_socket = len(rest) > _PLACE_OF_THE_SOCKET or named.get("master_listen_fd") is not None
        if is_master and not has_a_socket and (listener := _listen(host_name, port)):
            port = listener.getsockname()[1]
            named["master_listen_fd"] = listener.detach()  # which the store closes
        construct(store, host_name, port, world_size, is_master, *rest, **named)

    _STORE_HOOK.patch(store_class, {"__init__": construct_on_loopback})


def _keep_agents_on_loopback() -> None:
    from torch.distributed.elastic.rendezvous.utils import parse_rendezvous_endpoint

    parameters_class = sys.modules[_RENDEZVOUS].RendezvousParameters
    construct = parameters_class.__init__

    @functools.wraps(construct)
    def construct_with_address(parameters: Any, *args: Any, **kwargs: Any) -> None:
        construct(parameters, *args, **kwargs)
        meets_over_tcp = parameters.backend == "c10d" and parameters.get("store_type", "tcp") == "tcp"
        if meets_over_tcp and not parameters.local_addr and not _spans_machines():
            host, _ = parse_rendezvous_endpoint(parameters.endpoint, default_port=0)
            parameters.local_addr = _loopback_address(host)

    _AGENT_HOOK.patch(parameters_class, {"__init__": construct_with_address})


def keep_on_loopback() -> None:
    after_import("torch", _bind_stores)
    after_import(_RENDEZVOUS, _keep_agents_on_loopback)
