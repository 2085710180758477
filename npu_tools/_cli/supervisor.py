"""Runs the program as a child that cannot tell the difference, and that does not outlive this process.

The program stays in this process group, and so keeps the terminal and the shell's job control.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from typing import NoReturn

from npu_tools._cli import keeper
from npu_tools._findings.model import Ending

_INTERRUPTING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_PASSED_ON = _INTERRUPTING | {
    signal.SIGABRT,
    signal.SIGALRM,
    signal.SIGCONT,
    signal.SIGTSTP,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
    signal.SIGXCPU,
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
}
_PR_SET_PDEATHSIG = 1
# For the processes that the program leaves behind: to end by themselves, as helpers do, and to end when asked.
_SECONDS_TO_END = 3


class Supervisor:
    """From its making on, this process handles no signal but by passing it on."""

    def __init__(self) -> None:
        self._mark = f"_NPU_BACKEND_RUN_{os.urandom(8).hex()}"
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._own_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})

    def _start_keeper(self) -> None:
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, self._mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    def _before_exec(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, self._own_mask)

    def _went_to_the_group(self, number: int) -> bool:
        assert self._keeper.stdin and self._keeper.stdout
        with contextlib.suppress(BrokenPipeError):
            self._keeper.stdin.write(bytes([number]))
            return self._keeper.stdout.read(1) == b"y"
        return False

    def _pass_on(self, number: int, program: subprocess.Popen[bytes]) -> None:
        if not self._went_to_the_group(number) or os.getpgid(program.pid) != os.getpgrp():
            os.kill(program.pid, number)
        if number == signal.SIGTSTP:  # the shell waits for this process to stop too
            signal.raise_signal(number)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
            signal.pthread_sigmask(signal.SIG_BLOCK, {number})

    def _wait_for_the_rest(self) -> set[int]:
        deadline = time.monotonic() + _SECONDS_TO_END
        while (left := keeper.members(self._mark)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return left

    def _end_the_rest(self, at_once: bool) -> int:
        left = keeper.members(self._mark) if at_once else self._wait_for_the_rest()
        if left:
            keeper.send(left, signal.SIGTERM)
            self._wait_for_the_rest()
            keeper.kill_all(self._mark)
        return len(left)

    def run(self, command: list[str], environment: dict[str, str]) -> Ending:
        """Raises an OSError if the command cannot be started."""
        marked = environment | {self._mark: "1"}
        self._start_keeper()
        try:
            program = subprocess.Popen(command, env=marked, close_fds=False, preexec_fn=self._before_exec)
            was_interrupted = False
            while program.poll() is None:
                number = signal.sigwait({*_PASSED_ON, signal.SIGCHLD})
                if number != signal.SIGCHLD:
                    # Under nohup, a hang-up interrupts nothing.
                    was_interrupted |= number in _INTERRUPTING and signal.getsignal(number) != signal.SIG_IGN
                    self._pass_on(number, program)
            return Ending(program.returncode, was_interrupted, self._end_the_rest(at_once=program.returncode < 0))
        finally:
            self._keeper.communicate()


def exit_as(status: int) -> NoReturn:
    """A negative status is a signal, of which this process then dies too."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    # The first process of a container cannot die of its own signal.
    sys.exit(status if status >= 0 else 128 - status)
