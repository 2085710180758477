"""`npu-backend run`: runs the program on the simulator, and judges it."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import sys
import sysconfig
from typing import NoReturn

from npu_tools import _file_guard
from npu_tools._cli import environment, supervisor
from npu_tools._clients import registry
from npu_tools._errors import UserError
from npu_tools._findings import github, terminal
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import Ending, Run
from npu_tools._findings.session import Session
from npu_tools._settings import Settings
from npu_tools._toolkit import machine


def _show(judged: Run) -> None:
    if sys.stderr is None:
        return
    lines = [terminal.summary(judged, sys.stderr)]
    if commands := github.commands(judged):
        lines = ["", *commands, *lines]  # a command has to begin its line
    # Whoever was reading may have gone. Text that was left in sys.stderr would then change the exit status.
    with contextlib.suppress(OSError), open(2, "w", errors="backslashreplace", closefd=False) as stream:
        print(*lines, sep="\n", file=stream)


def _by_rank(settings: Settings) -> list[Settings]:
    if len(settings.rank) <= 1:
        return [settings]
    snapshot = settings.snapshot
    return [
        dataclasses.replace(settings, rank=(rank,), snapshot=snapshot and f"{snapshot}.{rank}")
        for rank in settings.rank
    ]


def _run_each_rank(command: list[str], environments: list[dict[str, str]]) -> Ending:
    """One after another. A rank that fails does not stop the next, but a signal does."""
    runner, first_trouble = supervisor.Supervisor(), Ending()
    for variables in environments:
        try:
            ending = runner.run(command, variables)
        except OSError as error:
            print(f"npu-backend: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
        if ending.was_interrupted or (ending.status or 0) < 0:
            return ending
        if ending != Ending() and not first_trouble.status:
            first_trouble = ending
    return first_trouble


def run(command: list[str], settings: Settings) -> NoReturn:
    if not command:
        raise UserError("nothing to run: give a .py file, -m MODULE, or a command")
    program = " ".join(os.path.basename(word) if os.path.isabs(word) else word for word in command)
    if command[0] in ("-m", "-c") or command[0].endswith(".py"):
        command = [sys.executable, *command]
    # This environment's own commands, such as torchrun, are found even if it is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    client = registry.find(settings.client)
    client.path_entries()  # raises if the client cannot run, before any output is touched
    session = Session(settings, client.title(), program, Journal.create())
    with contextlib.ExitStack() as stack:
        folder, guard = stack.enter_context(_file_guard.for_children()) if settings.guards_files else (None, {})
        # The guard reaches a program that is linked statically only through one that is not.
        if guard and command[0] != sys.executable and "=" not in command[0] and shutil.which(command[0]):
            command = ["/usr/bin/env", *command]
        shared = {
            **os.environ,
            **guard,
            **session.journal.variables(),
            **machine.create(),
            environment.JUDGED_BY_RUN: "1",
        }
        ending = _run_each_rank(command, [shared | environment.variables(client, each) for each in _by_rank(settings)])
        judged = session.finish(ending, guard=folder)
    if session.is_worth_showing(judged):
        _show(judged)
    supervisor.exit_as(ending.status or int(bool(judged.objection)))
