"""The process that runs a file's tests for relay.py, in one environment.

Usage: python -m harness.worker SOCKET PYTEST_ARGUMENT ...
"""

import datetime
import os
import sys
import warnings
from multiprocessing.connection import Client

import pytest
import torch
import torch.distributed as dist


class Worker:
    def __init__(self, address):
        self._connection = Client(address)
        self._reports, self._warnings = [], []
        self._filters = None

    def pytest_runtestloop(self, session):
        items = {item.nodeid: item for item in session.items}
        hook = session.config.hook
        while not session.testsfailed and (nodeid := self._connection.recv()):
            item = items[nodeid]
            # With the module as what comes next, its fixtures are kept.
            hook.pytest_runtest_protocol(item=item, nextitem=item.getparent(pytest.Module))
            reports = [hook.pytest_report_to_serializable(config=session.config, report=each) for each in self._reports]
            self._connection.send((reports, self._warnings))
            self._reports, self._warnings = [], []
        return True

    def pytest_runtest_logreport(self, report):
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self):
        self._filters = list(warnings.filters)

    def _is_filtered_out(self, warning):
        """By the test's own filters. Some of torch_npu's modules put others in front of those as they are imported."""
        with warnings.catch_warnings(record=True) as shown:
            warnings.filters[:] = self._filters
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
        return not shown

    def pytest_warning_recorded(self, warning_message, when):
        if when == "runtest" and self._is_filtered_out(warning_message):
            return
        text = f"{warning_message.category.__name__}: {warning_message.message}"
        self._warnings.append((text, warning_message.filename, warning_message.lineno))


@pytest.fixture(scope="session")
def store():
    """Where the ranks meet."""
    return dist.FileStore(os.path.join(os.path.dirname(sys.argv[1]), "store"), int(os.environ["WORLD_SIZE"]))


@pytest.fixture(scope="session")
def rank(store):
    """This process's rank. It has that device, and has joined the default process group."""
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.npu.set_device(rank)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("hccl", store=store, rank=rank, world_size=ranks, timeout=timeout)
    yield rank
    dist.destroy_process_group()


if __name__ == "__main__":
    sys.exit(pytest.main(sys.argv[2:], plugins=[Worker(sys.argv[1]), sys.modules[__name__]]))
