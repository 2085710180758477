"""The `npu-backend` command."""

from __future__ import annotations

import argparse
import sys

from npu_tools import _chips, _info, _run
from npu_tools._clients import wheel_install
from npu_tools._dry import options as dry_options
from npu_tools._errors import UserError
from npu_tools._opp import cli as op_cli

_VALUED_FLAGS = ("--client", "--devices", "--chip", "--cann", "--report", *dry_options.VALUED_FLAGS)


def device_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 64):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to 64")
    return int(text)


def _run_program(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("devices", "strict", "check", "check_nan", "chip", "cann")}
    settings = _run.variables(arguments.client, **options) | dry_options.variables(arguments)
    _run.run(arguments.program, settings, arguments.report)


def _install_client(arguments: argparse.Namespace) -> None:
    if arguments.client == "torch_npu":
        return wheel_install.install()
    from npu_tools._clients.vllm import install

    install.install()


def _split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and those of the program that `run` starts. argparse would take liberties with the latter."""
    if words[:1] != ["run"]:
        return words, []
    end = 1
    while end < len(words) and words[end].startswith("-") and words[end] not in ("--", "-m", "-c"):
        end += 2 if words[end] in _VALUED_FLAGS else 1
    return words[:end], words[end + (words[end : end + 1] == ["--"]) :]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npu-backend", description="Run and inspect Ascend programs with no card.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    info = commands.add_parser("info", help="show versions, the runtime and why it was chosen, and devices")
    info.set_defaults(action=lambda _: _info.print_info())

    run = commands.add_parser("run", help="run a program, and its children, on the simulator", allow_abbrev=False)
    run.add_argument("--client", choices=_run.CLIENTS, default="npu_backend", help="the backend (default: %(default)s)")
    run.add_argument("--chip", type=_chips.chip_argument, metavar="NAME", help="fail where this chip does, as in 910B")
    run.add_argument(
        "--cann", type=_chips.toolkit_argument, metavar="VERSION", help="have only this toolkit's operators"
    )
    run.add_argument("--devices", type=device_count, metavar="N", help="how many devices to simulate (default: 8)")
    run.add_argument("--check", action="store_true", help="find races, unfinished copies and uninitialized reads")
    run.add_argument("--check-nan", action="store_true", help="raise at the first operator that makes a NaN")
    run.add_argument("--strict", action="store_true", help="make falling back to the CPU an error")
    run.add_argument("--report", metavar="FILE", help="also write the summary at exit as JSON")
    dry_options.add_to(run)
    run.usage = "%(prog)s [options] (FILE.py | -m MODULE | COMMAND) [ARGUMENT ...]"
    run.set_defaults(action=_run_program)

    chips = commands.add_parser("chips", help="show the chip profiles, or what each accepts for one operator")
    chips.add_argument("operator", nargs="?", metavar="OPERATOR", help="an aclnn operator, such as aclnnMm")
    chips.set_defaults(action=lambda arguments: _chips.show(arguments.operator))

    install = commands.add_parser("install-client", help="fetch one of Huawei's clients, for `run --client`")
    install.add_argument(
        "client", nargs="?", choices=_run.CLIENTS[1:], default="torch_npu", help="default: %(default)s"
    )
    install.set_defaults(action=_install_client)

    op_cli.add_commands(commands.add_parser("op", help="make, build and deploy custom operator packages"))
    return parser


def main() -> None:
    words, program = _split_off_program(sys.argv[1:])
    arguments = _parser().parse_args(words, argparse.Namespace(program=program))
    try:
        sys.exit(arguments.action(arguments))
    except (UserError, OSError) as error:
        sys.exit(f"npu-backend: {error}")
