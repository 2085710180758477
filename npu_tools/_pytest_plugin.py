"""`pytest --npu`. Without that option, this does nothing and imports no torch."""

from __future__ import annotations

import collections
import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from npu_tools import _cli, _run, _summary, sim

if TYPE_CHECKING:
    import torch


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu", "the simulated npu device")
    group.addoption("--npu", action="store_true", help="turn on the simulated device, and `import torch_npu`")
    group.addoption("--npu-devices", type=_cli.device_count, metavar="N", help="how many devices (implies --npu)")
    group.addoption("--npu-strict", action="store_true", help="make falling back to the CPU an error (implies --npu)")
    group.addoption("--npu-check", action="store_true", help="turn on checked mode (implies --npu)")


def _is_on(options: Any) -> bool:
    return bool(options.npu or options.npu_devices or options.npu_strict or options.npu_check)


class _Fallbacks:
    """Gathers counts through test reports, which is how they also arrive from xdist's workers."""

    def __init__(self) -> None:
        self._seen: collections.Counter[str] = collections.Counter()
        self._counts: collections.Counter[str] = collections.Counter()
        self._first_test: dict[str, str] = {}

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
            self._counts[op] += calls
            self._first_test.setdefault(op, report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("npu ops that fell back to the CPU")
        for line in _summary.table(self._counts, self._first_test) or ["none"]:
            terminalreporter.line(line)


# A project's conftest.py may itself import torch_npu.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not _is_on(options):
        return
    # Under `npu-backend run --client torch_npu`, that client stays.
    client = os.environ.get("_NPU_BACKEND_CLIENT", "npu_backend")
    variables = _run.variables(client, options.npu_devices, options.npu_strict, options.npu_check)
    os.environ.update(variables)
    if client == "npu_backend":
        import npu_backend

        npu_backend.alias_torch_npu()
        early_config.pluginmanager.register(_Fallbacks(), "npu-fallbacks")


def pytest_configure(config: pytest.Config) -> None:
    # Capture is off at this point. A report from a dying process would be lost in it.
    if _is_on(config.option):
        sim._call("npusimSetLastWordsFile", os.dup(2))


@pytest.fixture
def npu_device(request: pytest.FixtureRequest) -> torch.device:
    """The device npu:0. Without --npu, a test that asks for it is skipped."""
    if not _is_on(request.config.option):
        pytest.skip("needs pytest --npu")
    import torch

    return torch.device("npu", 0)
