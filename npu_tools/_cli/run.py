"""`npu-backend run`: runs the program on the simulator, and judges it."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from typing import NoReturn

from npu_tools._cli import environment, supervisor
from npu_tools._clients import registry
from npu_tools._errors import UserError
from npu_tools._findings import github, terminal
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import Run
from npu_tools._findings.session import Session
from npu_tools._settings import Settings


def _show(judged: Run) -> None:
    if sys.stderr is None:
        return
    lines = [terminal.summary(judged, sys.stderr)]
    if commands := github.commands(judged):
        lines = ["", *commands, *lines]  # a command has to begin its line
    # Whoever was reading may have gone. Text that was left in sys.stderr would then change the exit status.
    with contextlib.suppress(OSError), open(2, "w", errors="backslashreplace", closefd=False) as stream:
        print(*lines, sep="\n", file=stream)


def run(command: list[str], settings: Settings) -> NoReturn:
    if not command:
        raise UserError("nothing to run: give a .py file, -m MODULE, or a command")
    program = " ".join(os.path.basename(word) if os.path.isabs(word) else word for word in command)
    if command[0] in ("-m", "-c") or command[0].endswith(".py"):
        command = [sys.executable, *command]
    # This environment's own commands, such as torchrun, are found even if it is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    client = registry.find(settings.client)
    variables = environment.variables(client, settings) | {environment.JUDGED_BY_RUN: "1"}
    session = Session(settings, client.title(), program, Journal.create())
    try:
        ending = supervisor.Supervisor().run(command, {**os.environ, **variables, **session.journal.variables()})
    except OSError as error:
        print(f"npu-backend: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)

    judged = session.finish(ending)
    if session.is_worth_showing(judged):
        _show(judged)
    supervisor.exit_as(ending.status or int(bool(judged.objection)))
