"""Keeps vLLM's servers on loopback, unless the user names an address. They would listen on every interface."""

from __future__ import annotations

import argparse
import socket
import sys
from typing import Any

from npu_tools._patch import Hook, after_import

_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_PARSER = "vllm.utils.argparse_utils"
_HOOK = Hook(
    "Under vllm-ascend, wraps `socket.bind` and vLLM's argument parser",
    "So that its servers listen on loopback unless the user names an address",
)


def _guard_sockets() -> None:
    """vLLM binds to the empty host when it was given none, however it was started."""
    bind = socket.socket.bind

    def bind_to_loopback(self: socket.socket, address: Any) -> None:
        package = sys._getframe(1).f_globals.get("__package__") or ""
        has_no_host = self.family in _LOOPBACK and isinstance(address, tuple) and address[:1] == ("",)
        if has_no_host and package.partition(".")[0] in ("vllm", "vllm_ascend"):
            address = (_LOOPBACK[self.family], *address[1:])
        bind(self, address)

    _HOOK.patch(socket.socket, {"bind": bind_to_loopback})


def _change_defaults() -> None:
    """Some servers, such as gRPC's, bind outside Python. Only the parser can tell their default from a choice."""
    parser_class = sys.modules[_PARSER].FlexibleArgumentParser
    parse = parser_class.parse_known_args

    def parse_known_args(self: argparse.ArgumentParser, *arguments: Any, **options: Any) -> Any:
        for action in self._actions:
            if action.default in ("0.0.0.0", "::") or (action.dest == "host" and not action.default):
                action.default = _LOOPBACK[socket.AF_INET]
        return parse(self, *arguments, **options)

    _HOOK.patch(parser_class, {"parse_known_args": parse_known_args})


def install() -> None:
    _guard_sockets()
    after_import(_PARSER, _change_defaults)
