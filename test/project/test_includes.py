"""The C++ includes point one way."""

import collections
import graphlib
import re

from helpers import ROOT

SOURCE = ROOT / "csrc"
INCLUDES = collections.defaultdict(set)  # a header and its source file count as one
for path in (path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp")):
    module = str(path.relative_to(SOURCE).with_suffix(""))
    INCLUDES[module] |= set(re.findall(r'#include "([\w/]+)\.h"', path.read_text())) - {module}


def test_the_simulator_has_no_circle():
    simulator = {module: used for module, used in INCLUDES.items() if module.startswith("sim/")}
    order = list(graphlib.TopologicalSorter(simulator).static_order())
    assert order.index("sim/runtime/device") < order.index("sim/runtime/memory") < order.index("sim/start")


def test_only_start_up_knows_the_observers():
    for observer in ("sim/observers/",):
        users = {module for module, used in INCLUDES.items() if any(name.startswith(observer) for name in used)}
        assert {module for module in users if not module.startswith(observer)} == {"sim/start"}


def test_the_backend_and_the_simulator_share_only_the_interface():
    for module, used in INCLUDES.items():
        if module.startswith("sim/"):
            assert all(
                name.startswith(("sim/", "ascend/", "include/", "generated/", "torch_version")) for name in used
            ), module
        else:
            assert not any(name.startswith("sim/") for name in used), module
