"""`npu-backend chips`, and what a program sees of the chip and the toolkit that its flags name."""

import json
import re

import pytest
import torch
from helpers import ours_first, run, run_function

pytestmark = pytest.mark.simulator


def test_the_profiles():
    output = run("npu-backend", "chips").stdout
    assert re.findall(r"^(\w+).*limits are known for \d+ operators", output, re.M) == ["910B", "910C", "910A", "310P"]
    assert re.search(r"Ascend910B4 +20 cube cores, 40 vector cores, 29.5 GiB, the default", output)
    assert re.search(r"--cann: .*8\.2\.RC1", output)


def test_one_operator():
    output = run("npu-backend", "chips", "neg").stdout
    assert re.match(r"aclnnNeg\n910B:\n  .*int8, int32.*\n    source: \w", output)
    assert re.search(r"910A:\n(  .*\n)*  .*bfloat16", output)
    assert run("npu-backend", "chips", "aclnnSvd").stdout.startswith("aclnnSvd, from CANN 9.0.0 on\n")
    assert re.search("'aclnnNeq'; the nearest are .*aclnnNeg", run("npu-backend", "chips", "aclnnNeq", status=1).stderr)


@ours_first
@pytest.mark.parametrize(
    ("chip", "expected"),
    [
        ("Ascend910B2", ["Ascend910B2", 221, 24, 48, 48, True]),
        ("310P", ["Ascend310P3", 202, 8, 0, 8, False]),
    ],
)
def test_the_chips_identity(client, chip, expected):
    def program():
        p, npu = torch.npu.get_device_properties(0), torch.npu
        cores = p.cube_core_num, p.vector_core_num, p.multi_processor_count
        print(json.dumps([p.name.split()[0], npu.get_soc_version(), *cores, npu.is_bf16_supported()]))

    assert json.loads(run_function(program, client=client, flags=["--chip", chip]).stdout) == expected


def test_an_older_toolkit_lacks_newer_operators():
    def program():
        torch.logspace(0, 1, 3, device="npu")

    flags = "--cann", "8.2.rc1", "--strict"
    assert "aclnnLogSpace" in run_function(program, client="npu_backend", flags=flags, status=1).stderr


@pytest.mark.parametrize(
    ("name", "first_line"),
    [
        ("910B3", "910B or A2"),
        ("aten::neg.out", "aclnnNeg"),
        ("torch.nn.functional.conv2d", "aclnnConvolution"),
        ("layer_norm", "aclnnLayerNorm"),
        ("mv", "aten::mv|aclnnMv"),
        ("npu_fusion_attention", "aclnnFlashAttentionScore"),
    ],
)
def test_a_chip_or_an_op_of_pytorchs(name, first_line):
    output = run("npu-backend", "chips", name).stdout
    assert re.match(first_line, output) and ("source: " in output) != ("cube cores" in output)
