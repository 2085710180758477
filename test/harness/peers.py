"""Other processes of the same run, for a test that is marked `runs_under`."""

import contextlib
import multiprocessing
import os
import signal
from multiprocessing import reduction
from multiprocessing.connection import Connection

import pytest


class PeerError(Exception):
    pass


def _answer(connection):
    try:
        function, arguments = connection.recv()
        return True, function(*arguments)
    except EOFError:
        os._exit(0)
    except Exception as error:
        return False, f"{type(error).__name__}: {error}"


def _fork_on_request(requests):
    """A request is a list with the variables of a new peer, or the id of one to wait for."""
    while request := requests.recv():
        if isinstance(request, int):
            requests.send(os.waitpid(request, 0))
            continue
        connection = Connection(reduction.recv_handle(requests))
        if (child := os.fork()) == 0:
            os.environ.update(request[0])
            while True:
                connection.send(_answer(connection))
        connection.close()
        requests.send(child)


class Peer:
    """Calls functions of the test's file. What goes there and back is sent as torch.multiprocessing sends it."""

    def __init__(self, forker, variables):
        self._forker = forker
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            forker.send([variables])
            reduction.send_handle(forker, theirs.fileno(), None)
        self.pid = forker.recv()

    def start(self, function, *arguments):
        self._connection.send((function, arguments))

    def result(self):
        has_worked, answer = self._connection.recv()
        if not has_worked:
            raise PeerError(answer)
        return answer

    def __call__(self, function, *arguments):
        self.start(function, *arguments)
        return self.result()

    def kill(self):
        if not self._connection.closed:
            os.kill(self.pid, signal.SIGKILL)
            self._forker.send(self.pid)
            self._forker.recv()
            self._connection.close()


@pytest.fixture(scope="module")
def forker():
    """A process that has started the device cannot fork one that uses it. So all of a file's tests use this."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_fork_on_request, args=(theirs,), daemon=True)
    process.start()
    yield ours
    ours.send(None)
    process.join()


@pytest.fixture
def peers(forker):
    """`peers(VARIABLE=value)` gives a process that has not started the device. It is killed after the test."""
    with contextlib.ExitStack() as stack:

        def start(**variables):
            peer = Peer(forker, variables)
            stack.callback(peer.kill)
            return peer

        yield start
