"""`pytest --npu`. Without that option, this does nothing and imports no torch."""

from __future__ import annotations

import collections
import dataclasses
import importlib
import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from npu_tools import _chips, _cli, _ledger, _report, _run, _summary, sim
from npu_tools._errors import UserError
from npu_tools._not_simulated import explain

if TYPE_CHECKING:
    import torch

_SETTINGS = ("devices", "strict", "check", "check_nan", "chip")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu", "the simulated npu device")
    group.addoption("--npu", action="store_true", help="turn on the simulated device, and `import torch_npu`")
    group.addoption("--npu-devices", type=_cli.device_count, metavar="N", help="how many devices (implies --npu)")
    group.addoption("--npu-strict", action="store_true", help="make falling back to the CPU an error (implies --npu)")
    group.addoption("--npu-check", action="store_true", help="turn on checked mode (implies --npu)")
    group.addoption("--npu-check-nan", action="store_true", help="raise at the first NaN (implies --npu)")
    group.addoption(
        "--npu-chip", type=_chips.chip_argument, metavar="NAME", help="fail where this chip does (implies --npu)"
    )
    group.addoption("--npu-report", metavar="FILE", help="also write the summary as JSON (implies --npu)")


def _is_on(options: Any) -> bool:
    return options.npu or any(getattr(options, f"npu_{name}") for name in (*_SETTINGS, "report"))


def _client() -> str:
    """Under `npu-backend run --client torch_npu`, that client stays."""
    return os.environ.get("_NPU_BACKEND_CLIENT", "npu_backend")


class _Fallbacks:
    """Gathers counts through test reports, which is how they also arrive from xdist's workers."""

    def __init__(self) -> None:
        self._seen: collections.Counter[str] = collections.Counter()
        self.found: dict[str, dict[str, Any]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        import npu_backend

        report = yield
        now = collections.Counter(npu_backend.fallback_counts())
        was_reset = bool(self._seen - now)
        report.npu_fallbacks, self._seen = dict(now if was_reset else now - self._seen), now
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for op, calls in getattr(report, "npu_fallbacks", {}).items():
            self.found.setdefault(op, {"count": 0, "location": report.nodeid})["count"] += calls


class _Summary:
    """Ends the session with what this process, xdist's workers and the tests' subprocesses did."""

    def __init__(self, fallbacks: _Fallbacks, path: str | None) -> None:
        try:
            self._path = path and _report.start_file(path, os.environ.get("NPU_SIM_CHIP"))
        except UserError as error:
            raise pytest.UsageError(f"--npu-report: {error}") from None
        self._fallbacks, self._ledger = fallbacks, _ledger.Ledger()
        _ledger.append(process=os.getpid())
        self._collected: _summary.Collected | None = None

    # After xdist has waited for its workers.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._collected = _summary.collect(self._ledger)
        total = self._collected.total
        total.add_fallbacks(self._fallbacks.found)
        if self._path:
            _report.add_to_file(self._path, total)
        _ledger.append(process=os.getpid(), report=dataclasses.asdict(total), shown=True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._collected is None:
            return
        total = self._collected.total
        if _client() == "npu_backend":
            terminalreporter.section("npu ops that fell back to the CPU")
            terminalreporter.line("\n".join(total.fallback_lines()) or "none")
        if total.missing:
            terminalreporter.section("npu alias")
            terminalreporter.line("\n".join(total.missing_lines()))
        terminalreporter.section("npu chips")
        for line in [*total.refusal_lines(), *([total.verdict()] if total.used_npu else [])]:
            terminalreporter.line(line)
        if self._collected.nothing_ran:
            terminalreporter.line(_summary.NOTHING_RAN, yellow=True)


# A project's conftest.py may itself import torch_npu.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not _is_on(options):
        return
    chosen = {name: getattr(options, f"npu_{name}") for name in _SETTINGS}
    os.environ.update(_run.variables(_client(), **chosen))
    if _client() == "npu_backend":
        import npu_backend

        npu_backend.alias_torch_npu()
        importlib.import_module("torch_npu")  # as `import torch` does on a card
        _summary.watch("npu_backend")


def pytest_configure(config: pytest.Config) -> None:
    if not _is_on(config.option):
        return
    # Capture is off at this point. A report from a dying process would be lost in it.
    sim._call("npusimSetLastWordsFile", os.dup(2))
    fallbacks = _Fallbacks()
    if _client() == "npu_backend":
        config.pluginmanager.register(fallbacks, "npu-fallbacks")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Summary(fallbacks, config.option.npu_report), "npu-summary")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo) -> Generator[None, Any, Any]:
    report = yield
    if report.failed and call.excinfo and _client() == "torch_npu" and (line := explain(call.excinfo.value)):
        report.sections.append(("npu-backend", line))
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if _is_on(session.config.option):
        _summary.hand_in(fallbacks=False)


@pytest.fixture
def npu_device(request: pytest.FixtureRequest) -> torch.device:
    """The device npu:0. Without --npu, a test that asks for it is skipped."""
    if not _is_on(request.config.option):
        pytest.skip("needs pytest --npu")
    import torch

    return torch.device("npu", 0)
