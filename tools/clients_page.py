"""Prints the page that says which `torch_npu.npu_*` run under which client, or writes it to the file that is named.

It asks the backend and the simulator that are built.
"""

from __future__ import annotations

import os
import sys
import textwrap
from pathlib import Path

from npu_tools._alias import wheel_names

_INTRODUCTION = """\
<!-- generated: make docs -->
# Which fused operators run under which client

Huawei's torch_npu adds fused operators to PyTorch, such as `torch_npu.npu_rms_norm`. This page lists them all, by
whether they run on the simulator under [each client](testing-ascend-code.md#which-client): this backend's alias of
`torch_npu`, and the real package. An operator that runs may still refuse some of its arguments, and says so.
`npu-backend chips OPERATOR` shows what a chip accepts.
"""


def groups() -> dict[str, list[str]]:
    os.environ["NPU_BACKEND_RUNTIME"] = "sim"
    os.environ.pop("NPU_SIM_CANN", None)
    from npu_backend import _C

    titles = {
        (True, True): "Under both clients",
        (True, False): "Only under this backend",
        (False, True): "Only under `--client torch_npu`",
        (False, False): "Under neither",
    }
    found: dict[str, list[str]] = {title: [] for title in titles.values()}
    ours = set(_C.fused_operators())
    for name in wheel_names.names_in("torch_npu"):
        if name.startswith("npu_"):
            found[titles[name in ours, wheel_names.runs_on_the_simulator(f"torch_npu.{name}")]].append(name)
    return found


def page() -> str:
    sections = [
        f"## {title}\n\n{textwrap.fill(', '.join(f'`{name}`' for name in names), 120)}\n"
        for title, names in groups().items()
        if names
    ]
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(page(), end="")
    else:
        Path(sys.argv[1]).write_text(page())
