"""Others' training code, unedited. Each program compares its losses with the CPU's."""

import json
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TWO_RANKS, both_clients, run_client

PROGRAMS = Path(__file__).with_name("programs")
PACKAGES = Path(sys.prefix, "frameworks")
pytestmark = [
    pytest.mark.simulator,
    pytest.mark.slow,
    pytest.mark.skipif(not PACKAGES.exists(), reason="needs the frameworks, which `make test-all` installs"),
]


@both_clients
@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (
            [PROGRAMS / "llama_factory.py"],
            "aclnnGroupedMatmul aclnnMoeTokenPermute aclnnMoeTokenUnpermuteGrad aclnnRmsNorm",
        ),
        ([*TWO_RANKS, PROGRAMS / "zero.py", 2], "aclnnEmbedding HcclAllGather"),
        ([*TWO_RANKS, PROGRAMS / "zero.py", 3], "aclnnEmbedding HcclReduceScatter"),
        ([PROGRAMS / "unet.py"], "aclnnFlashAttentionScore aclnnFlashAttentionScoreGrad aclnnGeGlu"),
        ([PROGRAMS / "runner.py"], "aclnnAddmm aclnnTanhBackward"),
    ],
    ids=["llama-factory", "zero-2", "zero-3", "diffusers", "mmengine"],
)
def test_the_npu_path_runs(client, command, wanted, tmp_path):
    variables = {"PYTHONPATH": PACKAGES, "NPU_SIM_TRACE": tmp_path / "trace", "NPU_BACKEND_FALLBACK": None}
    run_client(client, *command, flags=("--chip", "910B", "--check"), cwd=tmp_path, **variables)
    called = {json.loads(line)["call"] for line in (tmp_path / "trace").read_text().splitlines()}
    assert [name for name in wanted.split() if not any(call.startswith(name) for call in called)] == []


@both_clients
def test_zero_3_in_a_dry_run(client, tmp_path):
    flags = "--dry", "--ranks=8"
    assert (
        "npu:0 fits"
        in run_client(client, PROGRAMS / "zero.py", 3, flags=flags, cwd=tmp_path, PYTHONPATH=PACKAGES).stderr
    )


@pytest.mark.parametrize(
    ("model", "sharding", "parameters"), [("Qwen3-14B", "zero3", 14.77e9), ("Qwen3-30B-A3B", "fsdp2", 30.53e9)]
)
def test_a_recipe_from_a_config(model, sharding, parameters, tmp_path):
    flags = "--dry", "--chip=Ascend910B3", "--ranks=16", "--steps=2", "--report=report.json"
    command = ROOT / "examples/will_it_fit.py", ROOT / "examples/models" / model, "--sharding", sharding
    devices = []
    for client in ("npu_backend", "torch_npu"):
        run_client(client, *command, flags=flags, cwd=tmp_path, PYTHONPATH=PACKAGES, NPU_BACKEND_FALLBACK=None)
        devices += json.loads((tmp_path / "report.json").read_text())["memory"]
        assert devices[-1]["answer"] == "fits" and [path.name for path in tmp_path.iterdir()] == ["report.json"]
        # AdamW keeps two float32 numbers for each parameter of this rank's.
        assert devices[-1]["held"]["optimizer_state"] == pytest.approx(8 * parameters / 16, rel=0.02)
    assert devices[0]["peak_allocated"] == pytest.approx(devices[1]["peak_allocated"], rel=0.05)
