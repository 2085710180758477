"""The `npu-backend` command."""

from __future__ import annotations

import argparse
import sys

from npu_tools import _info


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npu-backend", description="Run and inspect Ascend programs with no card.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    info = commands.add_parser("info", help="show versions, the runtime and why it was chosen, and devices")
    info.set_defaults(action=lambda _: _info.print_info())
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    sys.exit(arguments.action(arguments))
