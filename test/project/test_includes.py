"""The C++ includes point one way."""

import collections
import graphlib
import re

from helpers import ROOT

SOURCE = ROOT / "csrc"
INCLUDES = collections.defaultdict(set)  # a header and its source file count as one
for path in (path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp")):
    if path.is_relative_to(SOURCE / "sim/ascendc/include"):  # kernels compile these, apart from the rest
        continue
    module = str(path.relative_to(SOURCE).with_suffix(""))
    INCLUDES[module] |= set(re.findall(r'#include "([\w/]+)\.h"', path.read_text())) - {module}


def test_the_simulator_has_no_circle():
    simulator = {module: used for module, used in INCLUDES.items() if module.startswith("sim/")}
    order = list(graphlib.TopologicalSorter(simulator).static_order())
    assert order.index("sim/runtime/device") < order.index("sim/runtime/address_space") < order.index("sim/start")


def folder_of(module):
    """Each observer is a folder of its own, and the operators' folders count as one."""
    parts = module.split("/")[:-1]
    return "/".join(parts[:3] if module.startswith("sim/observers/") else parts[:2])


def test_the_simulators_folders_have_no_circle():
    folders = collections.defaultdict(set)
    for module, used in INCLUDES.items():
        if module.startswith("sim/"):
            folders[folder_of(module)] |= {folder_of(name) for name in used if name.startswith("sim/")}
            folders[folder_of(module)].discard(folder_of(module))
    graphlib.TopologicalSorter(folders).prepare()
    assert folders["sim/base"] == set() and folders["sim/chips"] == {"sim/base"}


def test_the_backends_folders_have_no_circle():
    folders = collections.defaultdict(set)
    for module, used in INCLUDES.items():
        if module.startswith(("ascend/", "runtime/", "profiler/", "ops/", "distributed/", "python/")):
            folder = module.rpartition("/")[0]
            folders[folder] |= {name.rpartition("/")[0] for name in used} - {folder}
    order = list(graphlib.TopologicalSorter(folders).static_order())
    assert order.index("ascend") < order.index("runtime") < order.index("ops") < order.index("ops/core")


def simulator_files_with(pattern):
    files = (path for path in (SOURCE / "sim").rglob("*") if path.suffix in (".h", ".cpp"))
    return {str(path.relative_to(SOURCE / "sim")) for path in files if re.search(pattern, path.read_text())}


def test_only_the_observers_ask_which_mode_is_on():
    askers = {
        name
        for name in simulator_files_with(r"\.modes\.|\bModes(?:&| \{| modes| read)")
        if not name.startswith("observers/")
    }
    assert askers == {"base/config.h", "base/config.cpp", "start.cpp"}


def test_no_observer_casts_work():
    assert not any(name.startswith("observers/") for name in simulator_files_with("dynamic_cast"))


def test_only_host_knows_python():
    assert {name.partition("/")[0] for name in simulator_files_with(r"Python\.h|\bPy[A-Za-z]*_")} == {"host"}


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
