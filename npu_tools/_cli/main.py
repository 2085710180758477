"""The `npu-backend` command."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from npu_tools import _settings
from npu_tools._cli import arguments, chips, run
from npu_tools._clients import registry
from npu_tools._errors import UserError
from npu_tools._opp import cli as op_cli


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from npu_tools._cli import info

        print(f"npu-backend {info.version('npu_backend')}")
        parser.exit()


def _print_info(_: argparse.Namespace) -> int:
    from npu_tools._cli import info  # which takes long to import, and `run` does not need

    return info.print_info()


def _run_program(given: argparse.Namespace) -> None:
    run.run(given.program, _settings.resolve(vars(given), Path.cwd()))


def _split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and those of the program that `run` starts. argparse would take liberties with the latter."""
    if words[:1] != ["run"]:
        return words, []
    valued = {_settings.flag_of(name) for name, option in _settings.options() if option.metavar}
    end = 1
    while end < len(words) and words[end].startswith("-") and words[end] not in ("--", "-m", "-c"):
        end += 2 if words[end] in valued else 1
    ours, program = words[:end], words[end:]
    return ours, program[1:] if program[:1] == ["--"] else program


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npu-backend", description="Run and inspect Ascend programs with no card.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("info", help="show versions, the runtime and why it was chosen, and devices")
    command.set_defaults(action=_print_info)

    command = commands.add_parser("run", help="run a program, and its children, on the simulator", allow_abbrev=False)
    arguments.add_settings(command.add_argument)
    command.usage = "%(prog)s [options] (FILE.py | -m MODULE | COMMAND) [ARGUMENT ...]"
    command.set_defaults(action=_run_program)

    command = commands.add_parser("chips", help="show the chip profiles, or what each accepts for one operator")
    command.add_argument("name", nargs="?", metavar="NAME", help="a chip, or an operator such as aclnnMm or conv2d")
    command.set_defaults(action=lambda given: chips.show(given.name))

    command = commands.add_parser("install-client", help="fetch one of Huawei's clients, for `run --client`")
    command.add_argument(
        "client", nargs="?", choices=_settings.CLIENTS[1:], default="torch_npu", help="default: %(default)s"
    )
    command.set_defaults(action=lambda given: registry.find(given.client).install())

    op_cli.add_commands(commands.add_parser("op", help="make, build and deploy custom operator packages"))
    return parser


def main() -> None:
    words, program = _split_off_program(sys.argv[1:])
    given = _parser().parse_args(words, argparse.Namespace(program=program))
    try:
        sys.exit(given.action(given))
    except (UserError, OSError) as error:
        sys.exit(f"npu-backend: {error}")
