"""Starts commands, with or without `npu-backend run`."""

import atexit
import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

HERE = Path(__file__).parent
_starting = threading.Lock()


def environment_with(variables):
    """This process's variables, with these set. None unsets one."""
    bin_first = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    merged = {**os.environ, "PATH": bin_first, **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, status=0, cwd=None, timeout=300, **variables):
    """Runs a command with these variables set (None unsets one). Checks the exit status unless `status` is None."""
    __tracebackhide__ = True
    words = [str(part) for part in command]
    environment = environment_with(variables)
    result = subprocess.run(words, env=environment, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    assert status is None or result.returncode == status, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


@functools.cache
def why_it_cannot_run(client):
    from npu_tools._clients import wheel_install

    try:
        if client == "torch_npu":
            wheel_install.path_entries()
    except wheel_install.UnsuitableTorch as error:
        return str(error).partition(". Run:")[0]
    return None


def skip_if_it_cannot_run(client):
    if reason := why_it_cannot_run(client):
        pytest.skip(reason)


def run_client(client, *command, flags=("--strict",), **options):
    __tracebackhide__ = True
    skip_if_it_cannot_run(client)
    return run("npu-backend", "run", "--client", client, *flags, *command, **options)


def forked_python(client=None):
    """A command that does what `python` does, in a fork of a process that has imported torch and `torch._dynamo`.

    Name the client if the command is to go under `npu-backend run`. Signals that are sent to it only kill the program.
    """
    with _starting:
        address = _fork_server(client == "torch_npu")
    return sys.executable, "-I", "-S", str(HERE / "stand_in.py"), address


@functools.cache
def _fork_server(for_torch_npu):
    """Starts a server, and gives its address."""
    variables = {"PYTHONPATH": None, "_NPU_BACKEND_CLIENT": None, "TORCH_DEVICE_BACKEND_AUTOLOAD": 0}
    if for_torch_npu:
        variables["LD_LIBRARY_PATH"] = run_client("torch_npu", "printenv", "LD_LIBRARY_PATH").stdout.strip()
    directory = tempfile.mkdtemp()
    address = os.path.join(directory, "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, HERE / "fork_server.py", str(listener.fileno())],
            env=environment_with(variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(_stop_fork_server, server, directory, os.getpid())
    return address


def _stop_fork_server(server, directory, owner):
    """Only in its owner. A TemporaryDirectory would not do: from Python 3.13, a DataLoader worker removes it."""
    if os.getpid() == owner:
        server.communicate()
        shutil.rmtree(directory)
