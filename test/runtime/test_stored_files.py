"""What users stored with each earlier version still opens. test/stored/ has the files."""

import json
import pickle
import platform
import struct

import pytest
import torch
from helpers import ROOT, assert_matches, run, run_function, two_devices
from stored import write
from torch.cuda import _memory_viz

from npu_tools import aclnn

STORED = ROOT / "test/stored"


@two_devices
def test_a_checkpoint():
    loaded, x = torch.load(STORED / "version_2/checkpoint.pt"), torch.arange(6.0).view(2, 3)
    assert [str(loaded[name].device) for name in ("x", "column", "far")] == ["npu:0", "npu:0", "npu:1"]
    assert_matches(loaded["x"], x)
    assert_matches(loaded["far"], x.half())
    loaded["x"].neg_()
    assert loaded["column"].tolist() == [-1, -4]


def test_a_generators_state():
    stored = torch.load(STORED / "version_2/checkpoint.pt", map_location="cpu")
    assert bytes(stored["generator"].tolist()) == struct.pack("<QQ", 2**40 + 7, 12)
    generator = torch.Generator("npu").set_state(stored["generator"])
    assert (generator.initial_seed(), generator.get_offset()) == (2**40 + 7, 12)


@pytest.mark.simulator
def test_a_generator_goes_on_with_the_same_numbers():
    stored = torch.load(STORED / "version_2/checkpoint.pt", map_location="cpu")
    torch.npu.set_rng_state(stored["generator"])
    assert_matches(torch.rand(4, device="npu"), stored["following"], rtol=0, atol=0)


@pytest.mark.simulator
def test_a_reader_of_traces_finds_what_it_did():
    def work(calls):
        return [call for call in calls if call["call"] in ("aclrtMemcpy", "aclnnAddGetWorkspaceSize", "aclnnAdd")]

    stored = work(map(json.loads, (STORED / "version_2/trace.jsonl").read_text().splitlines()))
    assert len(stored) == 4
    for then, now in zip(stored, work(write.trace()), strict=True):
        assert {key: now[key] for key in then} == then


def test_a_memory_snapshot():
    def parts(snapshot):
        segment = snapshot["segments"][0]
        return snapshot, segment, segment["blocks"][0], snapshot["device_traces"][0][0]

    stored = pickle.loads((STORED / "version_2/memory.pickle").read_bytes())
    assert "total_allocated: 3.9KiB" in _memory_viz.segsum(stored) and "<html>" in _memory_viz.trace_plot(stored)
    for then, now in zip(parts(stored), parts(write.snapshot()), strict=True):
        assert {key: type(now[key]) for key in then} == {key: type(value) for key, value in then.items()}


@pytest.mark.simulator
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored packages are for x86-64")
@pytest.mark.skipif(tuple(map(int, platform.libc_ver()[1].split("."))) < (2, 34), reason="they need glibc 2.34")
@pytest.mark.parametrize("deployed_by", ["its own installer", "this version"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_package_and_the_tree_that_it_leaves(version, deployed_by, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path))
    package = STORED / f"version_{version}/add_custom.run"
    run(*(["sh"] if deployed_by == "its own installer" else ["npu-backend", "op", "deploy"]), package)
    assert "AddCustom: library, cpu" in run("npu-backend", "op", "list").stdout

    def program():
        x, out = torch.arange(3.0).npu(), torch.zeros(3).npu()
        aclnn.Operator("aclnnAddCustom", {"x": "Tensor", "y": "Tensor", "out": "Tensor"})(x, x + 1, out)
        assert out.tolist() == [1, 3, 5]

    run_function(program)
    run("npu-backend", "op", "remove", "customize")
    assert not (tmp_path / "vendors/customize").exists()
