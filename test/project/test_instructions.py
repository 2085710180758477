"""The speed guard's own arithmetic. `make instructions` does the counting."""

import json
import sys

from helpers import ROOT

sys.path.append(str(ROOT))
from benchmarks import callgrind, instructions, small

PROFILE = """desc: Trigger: Client Request: add.npu
ob=/lib/libnpu_backend.so.2
fn=launch
12 400
cob=/lib/libascendcl.so
cfn=aclnnAdd
calls=200 0
13 1000
14 200
ob=/lib/libascendcl.so
fn=aclnnAdd
0 1000
totals: 1600
"""


def test_a_callee_counts_only_for_its_own_library(tmp_path):
    (tmp_path / "profile").write_text(PROFILE)
    assert callgrind.read(tmp_path / "profile") == ("add.npu", {"libnpu_backend.so.2": 3, "libascendcl.so": 5})


def test_the_record_covers_every_op_and_a_loss_is_named():
    record = json.loads(instructions.RECORD.read_text())["ratios"]
    assert set(record) == {"small_add", "ten_ops", *small.ops("cpu")}
    (line,) = instructions.regressions(record | {"cat": record["cat"] * 1.03, "add": record["add"] * 1.01}, record)
    assert line.startswith("cat takes")
