"""Stands in for `python`: has the fork server run the program with this process's streams, directory and variables.

Usage: python -I -S stand_in.py SOCKET (FILE | -m MODULE | -c CODE) [ARGUMENT ...]
"""

import contextlib
import marshal
import os
import signal
import socket
import sys


def main(address, *arguments):
    server = socket.socket(socket.AF_UNIX)
    server.connect(address)
    socket.send_fds(server, [b"\0"], [0, 1, 2])
    server.sendall(marshal.dumps((list(arguments), os.getcwd(), dict(os.environ))))
    status = marshal.load(server.makefile("rb"))
    if status is None:  # no fork can have these variables
        os.execv(sys.executable, [sys.executable, *arguments])
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no other disposition
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
