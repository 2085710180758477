"""`pytest --npu`, as a session. Without that option, and outside a run, this does nothing and imports no torch."""

from __future__ import annotations

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

import pytest

from npu_tools import _file_guard, _settings
from npu_tools._cli import arguments, environment, pytest_dry, startup
from npu_tools._cli.pytest_tests import EachTest
from npu_tools._clients import registry
from npu_tools._errors import UserError
from npu_tools._findings import collect, github, journal, terminal
from npu_tools._findings.journal import Journal
from npu_tools._findings.model import Ending, Run
from npu_tools._findings.session import Session
from npu_tools._simulator import bindings
from npu_tools._toolkit import machine

if TYPE_CHECKING:
    import torch

_PREFIX = "--npu-"
_TEST_AROUND_SESSION = "_NPU_BACKEND_TEST_AROUND_SESSION"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu", "the simulated npu device (each option implies --npu)")
    group.addoption("--npu", action="store_true", help="turn on the simulated device, and `import torch_npu`")
    group.addoption("--npu-skip-gaps", action="store_true", help="skip a test that the simulator or alias cannot serve")
    arguments.add_settings(group.addoption, _PREFIX)


def _flags(options: Any) -> dict[str, Any]:
    return {name: getattr(options, f"npu_{name}") for name, _ in _settings.options()}


def _is_on(options: Any) -> bool:
    return options.npu or options.npu_skip_gaps or any(value is not None for value in _flags(options).values())


class _Judge:
    """Judges what this process, xdist's workers and the tests' subprocesses did."""

    def __init__(self, settings: _settings.Settings, client: str) -> None:
        # Inside `npu-backend run`, the findings are that run's too, and it prints the one summary.
        self._is_inside_run = bool(os.environ.pop(environment.JUDGED_BY_RUN, None))
        source = Journal.of_this_run() if self._is_inside_run else Journal.create()
        self._session = Session(settings, client, "pytest", source)
        if not self._is_inside_run:
            os.environ.update(self._session.journal.variables() | machine.create())
        os.environ[_TEST_AROUND_SESSION] = collect.current_test()
        self._run: Run | None = None

    # After xdist has waited for its workers.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        ending, guard = Ending(int(session.exitstatus)), _file_guard.of_this_process()
        self._run = self._session.finish(ending, is_shown=not self._is_inside_run, guard=guard)
        if self._run.objection:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None:
            return
        if self._is_inside_run:
            for why in self._run.unwritten:
                journal.append("unwritten", why=why)
            return
        if not self._session.is_worth_showing(self._run):
            return
        terminalreporter.section("npu-backend")
        for annotation in github.commands(self._run):
            terminalreporter.line(annotation)
        stream = sys.stdout if terminalreporter.hasmarkup else None
        terminalreporter.line(terminal.summary(self._run, stream, with_rule=False))


def _turn_on(config: pytest.Config, options: Any) -> None:
    settings = _settings.resolve(_flags(options), config.rootpath, _PREFIX, joins_a_run=True)
    running = os.environ.get(startup.CLIENT)
    if running not in (None, settings.client):
        raise UserError(f"{_PREFIX}client is {settings.client}, but this process is part of a run of {running}")
    pytest_dry.expect_a_guard(config, settings)
    client = registry.find(settings.client)
    os.environ.update(environment.variables(client, settings))
    if not _is_worker():
        config.pluginmanager.register(_Judge(settings, client.title()), "npu-judge")
    startup.start()
    importlib.import_module("torch")


def _is_worker() -> bool:
    """A pytest that a worker's test starts inherits xdist's variable, but is within another test than the session."""
    return "PYTEST_XDIST_WORKER" in os.environ and os.environ.get(_TEST_AROUND_SESSION) == collect.current_test()


# A project's conftest.py may itself import torch_npu.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    machine.separate_xdist_worker()
    if _is_on(early_config.known_args_namespace):
        try:
            _turn_on(early_config, early_config.known_args_namespace)
        except UserError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "npu_allow(*names, reason=None): accept these kinds of finding, or operators")
    if _is_on(config.option):
        # Capture is off at this point. A report from a dying process would be lost in it.
        bindings.call("npusimSetLastWordsFile", os.dup(2))
    if journal.is_open():
        has_junit = bool(getattr(config.option, "xmlpath", None))
        each_test = EachTest(_settings.from_environment(), config.option.npu_skip_gaps, has_junit)
        config.pluginmanager.register(each_test, "npu-each-test")
        if _settings.from_environment().dry:
            config.pluginmanager.register(pytest_dry.DryTests(), "npu-dry-tests")


@pytest.fixture
def npu_device(request: pytest.FixtureRequest) -> torch.device:
    """The device npu:0. Without --npu, a test that asks for it is skipped."""
    if not _is_on(request.config.option):
        pytest.skip("needs pytest --npu")
    import torch

    return torch.device("npu", 0)
