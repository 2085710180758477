"""Has workers run the tests that are marked `runs_under`, and reports the outcomes as pytest's own.

A worker lasts until one of its tests fails, or the tests of its file end.
"""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
import warnings
from multiprocessing.connection import Connection, wait
from pathlib import Path

import pytest

from harness.environments import environment_of
from harness.processes import HERE, environment_with, forked_python, skip_if_it_cannot_run

IN_A_WORKER = "_NPU_TESTS_WORKER"
_LONGEST_START, _LONGEST_EXIT = 300, 60  # seconds


class Worker:
    """One process under `npu-backend run`."""

    def __init__(self, item, environment, rank, directory):
        self._log, self._status = directory / f"{rank}.log", directory / f"{rank}.status"
        self._shown = 0
        self.connection = None
        address = str(directory / f"{rank}.socket")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()

        flags = ["--client", environment.client, *environment.flags, *(["--strict"] if environment.strict else [])]
        # The status of `run` also tells of bugs that a test has provoked, so the program's own is kept.
        # It goes through a descriptor, since a dry run would redirect a path.
        self._status_file = self._status.open("wb")
        keep_status = ["sh", "-c", '"$@"; echo $? > "$0"', f"/proc/{os.getpid()}/fd/{self._status_file.fileno()}"]
        options = ["-qq", "--capture=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
        options += ["-o", f"faulthandler_timeout={0.9 * environment.timeout}", f"--basetemp={directory}/{rank}"]
        options += ["-c", item.config.inipath, f"--tb={item.config.option.tbstyle}"]
        program = [*forked_python(environment.client), "-m", "harness.worker", address, *options, item.path]
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(HERE.parent)]))
        variables = {IN_A_WORKER: 1, "PYTHONPATH": path, "PYTEST_ADDOPTS": None}
        if environment.ranks > 1:
            variables |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": environment.ranks, "GLOO_SOCKET_IFNAME": "lo"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["npu-backend", "run", *flags, *keep_status, *program],
                env=environment_with(variables | dict(environment.variables)),
                cwd=item.config.rootpath,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def send(self, nodeid):
        deadline = time.monotonic() + _LONGEST_START
        while self.connection is None:
            if wait([self._listener], 0.1):
                self.connection = Connection(self._listener.accept()[0].detach())
            elif self._process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"the worker did not start\n{self.new_output()}", pytrace=False)
        with contextlib.suppress(OSError):  # receive() says why
            self.connection.send(nodeid)

    def receive(self):
        with contextlib.suppress(EOFError, OSError):
            return self.connection.recv()
        pytest.fail(f"the worker ended with status {self.wait()}\n{self.new_output()}", pytrace=False)

    def wait(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LONGEST_EXIT)
        return self._status.read_text().strip() or "unknown"

    def new_output(self):
        output = self._log.read_bytes()[self._shown :]
        self._shown += len(output)
        return output.decode(errors="replace")

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._listener.close()
        self._status_file.close()
        if self.connection:
            self.connection.close()


class Ranks:
    """The workers of one environment."""

    def __init__(self, item, environment):
        self._directory, self._timeout = tempfile.TemporaryDirectory(), environment.timeout
        directory = Path(self._directory.name)
        self._workers = [Worker(item, environment, rank, directory) for rank in range(environment.ranks)]

    def run(self, item):
        """Gives the reports of the first rank that fails, for which the others may be waiting, or else of the last."""
        for worker in self._workers:
            worker.send(item.nodeid)
        deadline = time.monotonic() + self._timeout
        running = {worker.connection: worker for worker in self._workers}
        while running:
            ready = wait(list(running), max(0, deadline - time.monotonic()))
            if not ready:
                pytest.fail(f"the test took more than {self._timeout} s\n{self._new_output()}", pytrace=False)
            serialized, warned = running.pop(ready[0]).receive()
            for text, file, line in warned:
                message = warnings.WarningMessage(UserWarning(text), UserWarning, file, line)
                details = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
                item.ihook.pytest_warning_recorded.call_historic(kwargs=details)
            reports = [item.ihook.pytest_report_from_serializable(config=item.config, data=each) for each in serialized]
            if any(report.failed for report in reports):
                break
        output = self._new_output()
        for report in reports:
            report.sections.append(("Captured stdout of the worker", output))
        return reports

    def _new_output(self):
        if len(self._workers) == 1:
            return self._workers[0].new_output()
        return "\n".join(f"rank {rank}:\n{worker.new_output()}" for rank, worker in enumerate(self._workers))

    def finish(self):
        """Lets the workers exit, which they have to do cleanly."""
        for worker in self._workers:
            worker.send(None)
        statuses = [worker.wait() for worker in self._workers]
        if set(statuses) != {"0"}:
            pytest.fail(f"a worker exited with status {' and '.join(statuses)}\n{self._new_output()}", pytrace=False)

    def kill(self):
        for worker in self._workers:
            worker.kill()
        self._directory.cleanup()


class Relay:
    def __init__(self):
        self._live = {}  # Ranks, by file and environment

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item, nextitem):
        environment = environment_of(item)
        if environment is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        started = time.monotonic()
        attempt = pytest.CallInfo.from_call(lambda: self._run(item, environment), "call", reraise=KeyboardInterrupt)
        reports = [pytest.TestReport.from_item_and_call(item, attempt)] if attempt.excinfo else attempt.result
        if any(report.failed for report in reports) and (item.path, environment) in self._live:
            self._live.pop((item.path, environment)).kill()
        ending = pytest.CallInfo.from_call(lambda: self._tear_down(item, nextitem), "teardown", KeyboardInterrupt)
        if ending.excinfo or attempt.excinfo:
            reports = [report for report in reports if report.when != "teardown" or report.failed]
            reports.append(pytest.TestReport.from_item_and_call(item, ending))
        # The time that workers take to start and to exit.
        reports[0].duration += time.monotonic() - started - sum(report.duration for report in reports)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run(self, item, environment):
        skip_if_it_cannot_run(environment.client)
        if (item.path, environment) not in self._live:
            self._live[item.path, environment] = Ranks(item, environment)
        return self._live[item.path, environment].run(item)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, nextitem):
        self._finish_workers(nextitem)

    def _tear_down(self, item, nextitem):
        try:
            item.session._setupstate.teardown_exact(nextitem)  # what earlier tests have set up in this process
        finally:
            self._finish_workers(nextitem)

    def _finish_workers(self, nextitem):
        with contextlib.ExitStack() as stack:
            for path, environment in list(self._live):
                if nextitem is None or nextitem.path != path or environment.fresh:
                    ranks = self._live.pop((path, environment))
                    stack.callback(ranks.kill)
                    stack.callback(ranks.finish)

    def pytest_sessionfinish(self):
        while self._live:
            self._live.popitem()[1].kill()
