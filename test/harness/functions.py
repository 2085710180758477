"""Runs a function of a test file as a program."""

import functools
import inspect
import os
import sys
import tempfile

from harness import pickling
from harness.processes import HERE, forked_python, run, run_client


def run_function(function, *arguments, client=None, backend=True, fork=True, **options):
    """Calls the function in a new process, and gives what `run` does, whose options this takes.

    With a client, the process is under `npu-backend run`, and `flags` are that command's. With none, it imports
    npu_backend first, unless `backend` is false. `fork=False` starts Python afresh, and imports only what is named.
    """
    __tracebackhide__ = True
    with tempfile.NamedTemporaryFile() as file:
        pickling.dump(function, arguments, file)
        file.flush()
        folders = [str(HERE.parent), os.path.dirname(inspect.getfile(getattr(function, "func", function)))]
        first = "import torch; " if client else "import torch, npu_backend; " if backend else ""
        code = f"{first}import sys; sys.path += {folders!r}; from harness import pickling; "
        python = forked_python(client) if fork else [sys.executable]
        command = *python, "-c", code + "pickling.call(sys.argv[1])", file.name
        return run_client(client, *command, **options) if client else run(*command, **options)


def in_a_fresh_process(**options):
    """Makes a test run through `run_function`, with these options. Its arguments have to be picklable."""

    def decorate(test):
        @functools.wraps(test)
        def wrapper(**arguments):
            __tracebackhide__ = True
            run_function(functools.partial(test, **arguments), **options)

        return wrapper

    return decorate
