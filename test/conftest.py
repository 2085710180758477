import os
import re
import signal

import hypothesis
import pytest
from harness import environments, peers, relay

IN_A_WORKER = os.environ.pop(relay.IN_A_WORKER, None) is not None

# An op that falls back would pass nearly any test, so tests that want the fallback have to ask for it.
if not IN_A_WORKER:
    os.environ["NPU_BACKEND_FALLBACK"] = "error"
# A summary depends on these.
for variable in ("COLUMNS", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
    os.environ.pop(variable, None)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    config.pluginmanager.register(environments)
    config.pluginmanager.register(peers)
    if not IN_A_WORKER:
        config.pluginmanager.register(relay.Relay())


@pytest.fixture
def fallback(monkeypatch):
    """Allows the fallback, and gives the function that counts it."""
    import npu_backend

    monkeypatch.setenv("NPU_BACKEND_FALLBACK", "allow")
    npu_backend.reset_fallback_counts()
    return npu_backend.fallback_counts


@pytest.fixture(autouse=True)
def _seed():
    import torch

    torch.manual_seed(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("simulator") and not IN_A_WORKER:
        import npu_backend

        if npu_backend.runtime() != "sim":
            pytest.skip("needs the simulator's controls or checks")


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not re.search("test_conformance|test_packaging|test_extensions", item.nodeid))
