"""A device may have more memory than the host, which must come to no harm."""

import os
import threading
import time

import pytest
import torch
from helpers import in_a_fresh_process, run, run_function

pytestmark = pytest.mark.simulator


@in_a_fresh_process(NPU_SIM_MEMORY="1T", NPU_SIM_DEVICES=1)
def test_zeros_are_free_and_filling_more_than_the_host_has_raises():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    def end_before_harm(limit):
        while resident() < limit:
            time.sleep(0.01)
        os._exit(3)

    threading.Thread(target=end_before_harm, args=(resident() + (1 << 29),), daemon=True).start()
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") + (1 << 30)
    x = torch.zeros(size, dtype=torch.uint8, device="npu")
    with pytest.raises(RuntimeError, match=r"the host has too little memory.*--dry") as caught:
        x.fill_(1)
    assert not isinstance(caught.value, torch.OutOfMemoryError)

    x[: 1 << 22] = 5
    x.index_fill_(0, torch.tensor([size // 2]).npu(), 7)
    assert x[size // 2].item() == 7
    x[3:].fill_(0)
    assert x[: 1 << 23].sum().item() == 15 and x[size // 2].item() == 0


def test_with_no_chip_named_a_device_has_the_default_chips_memory():
    assert torch.npu.mem_get_info()[1] == 30208 << 20


# The simulator reads its control groups through this function, which finds them below the test's own folder.
OTHER_ROOT = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
FILE* fopen64(const char* path, const char* mode) {
  FILE* (*next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
  char moved[4096];
  snprintf(moved, sizeof moved, "%s%s", getenv("ROOT"), path);
  return next(strstr(path, "/cgroup") ? moved : path, mode);
}
"""
MIB = 1 << 20
# In each, some group has a limit of 1024 MiB and holds 900 MiB, of which 300 MiB are files that it can drop.
GROUPS = {
    "version 2, with the limit on a parent": {
        "proc/self/cgroup": "0::/job/step",
        "sys/fs/cgroup/job/step/memory.max": "max",
        "sys/fs/cgroup/job/step/memory.current": MIB,
        "sys/fs/cgroup/job/memory.max": 1024 * MIB,
        "sys/fs/cgroup/job/memory.current": 900 * MIB,
        "sys/fs/cgroup/job/memory.stat": f"anon 1\ninactive_file {200 * MIB}\nactive_file {100 * MIB}",
    },
    "version 1, in a container that sees its group as the root": {
        "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 1024 * MIB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 900 * MIB,
        "sys/fs/cgroup/memory/memory.stat": f"active_file 1\ntotal_inactive_file {300 * MIB}",
    },
}


def fill_past_the_limit():
    x = torch.empty(400 * MIB, dtype=torch.uint8, device="npu")
    with pytest.raises(RuntimeError, match=r"needs \d+ MiB more, and the host can spare 296 MiB"):  # 128 are kept free
        x.fill_(1)
    assert x[: 100 * MIB].fill_(1)[-1].item() == 1


@pytest.mark.slow
@pytest.mark.parametrize("layout", GROUPS)
def test_the_limit_of_a_control_group_counts(layout, tmp_path):
    for name, content in (GROUPS[layout] | {"root.c": OTHER_ROOT}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    run("cc", "-shared", "-fPIC", "root.c", "-o", "root.so", "-ldl", cwd=tmp_path)
    run_function(fill_past_the_limit, fork=False, LD_PRELOAD=tmp_path / "root.so", ROOT=tmp_path)
