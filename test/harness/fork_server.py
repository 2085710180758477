"""Imports torch once, and no client. Then runs each Python program that stand_in.py asks for in a fork of itself.

Usage: python fork_server.py DESCRIPTOR, where that is a listening socket. It ends when its standard input does.
"""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import site
import socket
import sys
import tempfile
import threading
import types

PRELOADED = "torch", "torch._dynamo", "numpy.random", "hypothesis", "pytest"
# Variables that are read before a fork could set them, by the loader, Python or torch.
READ_EARLY = "LD_", "OMP_", "MKL_", "PYTHON", "TORCH_", "TORCHDYNAMO_", "TORCHINDUCTOR_", "LC_", "LANG"
READ_LATE = "PYTHONPATH", "TORCH_DEVICE_BACKEND_AUTOLOAD", "TORCH_NPU_", "TORCH_NCCL_"


def read_early(variables):
    return {
        name: value
        for name, value in variables.items()
        if name.startswith(READ_EARLY) and not name.startswith(READ_LATE)
    }


def accept_in_a_fork(listener):
    """Returns only in a fork, once for each connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    os._exit(0)


def supervise(program, connection):
    """Tells the stand-in how the program ended. If the stand-in ends first, so do the program and its children."""

    def kill_when_abandoned():
        with contextlib.suppress(OSError):
            connection.recv(1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=kill_when_abandoned).start()
    status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
    connection.sendall(marshal.dumps(status))


def start_up(directory, variables):
    """Does what the start of Python and the end of `import torch` would have done with these variables."""
    import numpy
    import torch

    os.chdir(directory)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    numpy.random.seed()
    torch.default_generator.seed()
    sys.path[:1] = [os.path.abspath(entry) for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
    importlib.invalidate_caches()
    sys.modules.pop("sitecustomize", None)
    site.execsitecustomize()
    if torch._is_device_backend_autoload_enabled():
        torch._import_device_backends()


def execute(arguments):
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, os.getcwd())
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        return
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    if arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        sys.path.insert(0, "")
        exec(arguments[1], vars(program))
        return
    sys.argv = arguments
    program.__file__ = os.path.abspath(arguments[0])
    sys.path.insert(0, os.path.dirname(program.__file__))
    with open(program.__file__, "rb") as file:
        code = compile(file.read(), program.__file__, "exec")
    exec(code, vars(program))


def main():
    fixed = read_early(os.environ)
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()  # or a fork's collector would write to every page that it shares
    gc.enable()

    connection = accept_in_a_fork(socket.socket(fileno=int(sys.argv[1])))
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as request:
        arguments, directory, variables = marshal.load(request)
    if read_early(variables) != fixed:
        connection.sendall(marshal.dumps(None))
        os._exit(0)
    os.setsid()
    program = os.fork()
    for number, stream in enumerate(streams):
        if program == 0:
            os.dup2(stream, number)
        os.close(stream)
    if program != 0:
        supervise(program, connection)
        return
    connection.close()
    start_up(directory, variables)
    execute(arguments)


if __name__ == "__main__":
    main()
