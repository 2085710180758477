"""`npu-backend op ...`. Each command imports its own modules, since every `npu-backend run` imports this one."""

from __future__ import annotations

import argparse
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._opp.unpack import DEFAULT_VENDOR, LIBRARY


def _new(arguments: argparse.Namespace) -> None:
    from npu_tools._opp import scaffold

    directory = scaffold.create(arguments.name, arguments.source, arguments.vendor, arguments.output, arguments.kernel)
    print(f"created {directory}")
    print(f"Install it with `pip install --no-build-isolation`, and `import {scaffold.package_name(arguments.name)}`.")


def _build(arguments: argparse.Namespace) -> None:
    from npu_tools._opp import build

    package, failures = build.build(arguments.project, arguments.vendor, arguments.include_dirs, arguments.keep_going)
    print(package)
    if failures:
        raise UserError("\n  ".join(["the package lacks what did not compile:", *failures]))


def _deploy(arguments: argparse.Namespace) -> None:
    from npu_tools._opp import deploy

    target = deploy.deploy(arguments.package, _locations.opp(), arguments.vendor)
    print(f"deployed to {target}")
    if not (target / LIBRARY).exists():
        print(f"It has no {LIBRARY}. Kernels compiled for a card cannot run on the simulator: `op build` their source.")


def _list(_: argparse.Namespace) -> None:
    from npu_tools._opp import listing

    print("\n".join(listing.describe()) or f"no operator packages in {_locations.opp() / 'vendors'}")


def _remove(arguments: argparse.Namespace) -> None:
    from npu_tools._opp import deploy

    deploy.remove(arguments.vendor, _locations.opp())
    print(f"removed {arguments.vendor}")


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    new = commands.add_parser("new", help="make a project for an operator")
    new.add_argument("name", metavar="NAME", help="the operator's type name, such as AddCustom")
    new.add_argument("--from", dest="source", type=Path, metavar="JSON", help="operators, described as for msopgen")
    new.add_argument("--vendor", help=f"default: the JSON's, or else {DEFAULT_VENDOR}")
    new.add_argument(
        "--kernel", choices=["ascendc", "cpu"], help="Ascend C, which is the default, or a CPU reference kernel"
    )
    new.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: NAME")
    new.set_defaults(action=_new)

    compile_ = commands.add_parser("build", help="build a project into a .run package")
    compile_.add_argument("project", type=Path, metavar="DIR")
    compile_.add_argument(
        "-I",
        dest="include_dirs",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="look for headers here too",
    )
    compile_.add_argument("--vendor", help=f"default: the project's own, or else {DEFAULT_VENDOR}")
    compile_.add_argument(
        "--keep-going", action="store_true", help="package the operators that compile, if others do not"
    )
    compile_.set_defaults(action=_build)

    install = commands.add_parser("deploy", help="install a package, with the highest priority")
    install.add_argument("package", type=Path, metavar="PACKAGE", help="a .run file, or a directory")
    install.add_argument("--vendor", help=f"default: the package's own, or else {DEFAULT_VENDOR}")
    install.set_defaults(action=_deploy)

    commands.add_parser("list", help="show vendors and their operators, by priority").set_defaults(action=_list)

    remove = commands.add_parser("remove", help="undo a deployment")
    remove.add_argument("vendor", metavar="VENDOR")
    remove.set_defaults(action=_remove)
