"""`npu-backend run` as the parent of the program: signals, the terminal, and what is left behind."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import run
from judging import write_module

pytestmark = pytest.mark.simulator
RUN = [sys.executable, "-m", "npu_tools", "run"]


@contextlib.contextmanager
def started(*command, **options):
    """Gives the run, and the line that its program prints when it is ready."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*RUN, *command], **pipes, **options) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def has_ended(process):
    for _ in range(1000):
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(process).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
                continue
        return True
    return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_is_passed_on_and_so_is_the_death(number):
    with started("sh", "-c", "echo $PPID; exec sleep 60") as (process, parent):
        process.send_signal(number)
        assert process.wait(30) == -number and parent == str(process.pid)
        assert f"the program was ended by signal {number:d}" in process.stderr.read()


def count_interrupts():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    print("ready", os.isatty(0), flush=True)
    signal.sigwait({signal.SIGINT})
    print("twice" if signal.sigtimedwait({signal.SIGINT}, 0.5) else "once", flush=True)


@pytest.fixture
def counter(tmp_path):
    program = write_module(tmp_path / "program.py", count_interrupts, imports=["os", "signal"])
    program.write_text(program.read_text() + "count_interrupts()\n")
    return str(program)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(send, counter):
    with started(counter) as (process, _):
        send(process.pid, signal.SIGINT)
        output, summary = process.communicate(timeout=30)
        assert (output, process.returncode) == ("once\n", 0) and "the program was interrupted" in summary


def test_the_program_has_the_terminal(counter):
    ours, theirs = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", *RUN, counter], stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with open(ours, "r+b", 0) as terminal:
            assert terminal.readline() == b"ready True\r\n"
            terminal.write(b"\x03")
            assert terminal.readline().endswith(b"once\r\n") and process.wait(30) == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_nothing_outlives_a_run_that_is_killed(send, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = "--report", "r.json", "sh", "-c", "setsid sleep 60 & echo $$ $!; wait"
    with started(*command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as (process, processes):
        time.sleep(0.5)  # for the keeper to start
        send(process.pid, signal.SIGKILL)
        assert all(has_ended(int(each)) for each in processes.split())
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "unknown" and not os.listdir(scratch)


def test_what_the_program_leaves_running_is_ended():
    result = run(*RUN, "sh", "-c", "sleep 60 & echo $!")
    assert has_ended(int(result.stdout)) and "left 1 of its processes running" in result.stderr


def test_input_and_open_files_are_the_programs(tmp_path):
    script = 'echo text | "$@" sh -c "cat >&3" 3> out'
    run("sh", "-c", script, "sh", *RUN, cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "text\n"


@pytest.mark.parametrize("redirection", ["2>&-", "2> >(true)"])
def test_the_status_needs_no_reader_of_the_summary(redirection):
    run("bash", "-c", f'"$@" sh -c "sleep 0.2; exit 7" {redirection}', "bash", *RUN, status=7)
