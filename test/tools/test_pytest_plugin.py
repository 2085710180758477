"""`pytest --npu`."""

import json
from xml.etree import ElementTree

import pytest
import torch
from helpers import forked_python, ours_first, run, run_client, skip_if_it_cannot_run
from judging import write_module

pytestmark = pytest.mark.simulator


def flip(x):
    return -x


def case_fine(npu_device):
    assert torch.ones(2, device=npu_device).sum().item() == 2


def case_flip(npu_device):
    import mylib

    assert mylib.flip(torch.ones(1, dtype=torch.int16).to(npu_device)).item() == -1


@pytest.fixture
def suite(tmp_path):
    """The options with which a command runs a suite that calls an installed library."""
    write_module(tmp_path / "site-packages/mylib.py", flip)
    write_module(tmp_path / "test_it.py", case_fine, case_flip)
    return {"cwd": tmp_path, "PYTHONPATH": tmp_path / "site-packages"}


def expect_the_refusal(directory, raised):
    report = json.loads((directory / "report.json").read_text())
    (refusal,) = report["refused"]
    assert (report["verdict"], refusal["raised"], refusal["tests"]) == ("fail", raised, ["test_it.py::test_flip"])
    assert refusal["origin"].endswith("mylib.py:5") and refusal["location"].endswith("test_it.py:11")
    assert len(report["memory"]) == 1


@pytest.mark.parametrize(
    ("options", "failures"), [("-n 1", 0), ("--npu-chip 910B", 1), ("--npu-client torch_npu --npu-chip 910B", 1)]
)
def test_a_session_ends_with_the_verdict(options, failures, suite, tmp_path):
    skip_if_it_cannot_run("torch_npu" if "torch_npu" in options else "npu_backend")
    result = run("pytest", *options.split(), "--npu-report", "report.json", status=1, **suite)
    assert f"{2 - failures} passed" in result.stdout and result.stdout.count("FAIL on a 910B") == 1
    assert "at test_it.py:11, in mylib.py:5, from test_it.py::test_flip" in result.stdout
    expect_the_refusal(tmp_path, raised=bool(failures))


def test_inside_a_run_there_is_one_summary(suite, tmp_path):
    command = *forked_python("torch_npu"), "-m", "pytest", "--npu-chip", "910B", "--npu-report", "report.json"
    result = run_client("torch_npu", *command, status=1, **suite)
    assert "FAIL on a 910B" not in result.stdout and result.stderr.count("FAIL on a 910B") == 1
    expect_the_refusal(tmp_path, raised=True)


def test_a_forgotten_file_name_destroys_nothing(suite, tmp_path):
    before = (tmp_path / "test_it.py").read_text()
    assert "not an earlier report" in run("pytest", "--npu-report", "test_it.py", status=4, **suite).stderr
    assert (tmp_path / "test_it.py").read_text() == before


def test_a_bad_option_is_named(tmp_path):
    assert "--npu-chip: 'x' is not a chip" in run("pytest", "--npu-chip", "x", cwd=tmp_path, status=4).stderr


@pytest.mark.npu_allow("neg", reason="it is known")
def case_allowed():
    assert (-torch.ones(1, dtype=torch.int16).npu()).item() == -1


@pytest.mark.npu_allow("race", "fallback")
def case_allowed_otherwise():
    -torch.ones(1, dtype=torch.int16).npu().lgamma().short()


def case_gap():
    x, slots = torch.ones(1, 16, 2, 16).half().npu(), torch.arange(16).int().npu()
    torch.ops.npu.npu_scatter_pa_kv_cache(x[0], x[0], x.clone(), x.clone(), slots, cache_mode="Other")


def case_gap_and_then_wrong():
    with pytest.raises(RuntimeError):
        x, slots = torch.ones(1, 16, 2, 16).half().npu(), torch.arange(16).int().npu()
        torch.ops.npu.npu_scatter_pa_kv_cache(x[0], x[0], x.clone(), x.clone(), slots, cache_mode="Other")
    raise ValueError("its own")


def case_missing_name():
    import torch_npu

    torch_npu.npu_ffn(*[torch.ones(2, 2).half().npu()] * 3, "gelu")


@ours_first
def test_markers_gaps_and_junit(client, tmp_path):
    skip_if_it_cannot_run(client)
    cases = case_allowed, case_allowed_otherwise, case_gap, case_gap_and_then_wrong, case_missing_name
    write_module(tmp_path / "test_it.py", *cases, imports=["pytest", "torch"])
    options = "--npu-client", client, "--npu-chip", "910B", "--npu-skip-gaps", "--strict-markers", "--junitxml=j.xml"
    run(*forked_python(), "-m", "pytest", *options, cwd=tmp_path, status=1)
    allowed, otherwise, gap, wrong, missing = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert "is not simulated" in missing.find("skipped").get("message")
    assert [each.find("failure") is not None for each in (allowed, otherwise, gap, wrong)] == [False, True, False, True]
    assert gap.find("skipped").get("message").startswith("the cache mode 'Other' is not simulated")
    (found,) = allowed.iter("property")
    assert found.get("name") == "npu.refused" and found.get("value").endswith("(at test_it.py:6, accepted)")
    assert "aclnnNeg: self is int16" in list(otherwise.iter("property"))[-1].get("value")


def test_quiet_says_nothing_of_a_pass_and_the_file_has_the_settings(tmp_path):
    write_module(tmp_path / "test_it.py", case_fine)
    (tmp_path / "pyproject.toml").write_text('[tool.npu-backend]\nquiet = true\nchip = "910C"\nreport = "r.json"')
    assert "npu-backend =" not in run(*forked_python(), "-m", "pytest", "--npu", cwd=tmp_path).stdout
    assert json.loads((tmp_path / "r.json").read_text())["runs_on"] == ["910C"]


def case_without_a_kernel():
    torch.sparse.mm(torch.eye(3).to_sparse().npu(), torch.ones(3, 3).npu())


def case_without_a_kernel_too():
    torch.sparse.mm(torch.eye(2).to_sparse().npu(), torch.ones(2, 2).npu())


@pytest.mark.slow
def test_an_accepted_refusal_that_torch_npu_raises_is_an_expected_failure(tmp_path):
    skip_if_it_cannot_run("torch_npu")
    command = *forked_python(), "-m", "pytest", "--npu-client=torch_npu", "--npu-chip=910B", "--npu-baseline=b.json"
    write_module(tmp_path / "test_it.py", case_without_a_kernel, imports=["torch"])
    assert "1 xfailed" in run(*command, "--npu-update-baseline", cwd=tmp_path).stdout
    assert "PASS on a 910B" in run(*command, cwd=tmp_path).stdout
    write_module(tmp_path / "test_it.py", case_without_a_kernel, case_without_a_kernel_too, imports=["torch"])
    output = run(*command, cwd=tmp_path, status=1).stdout
    assert "1 failed, 1 xfailed" in output and "FAIL on a 910B" in output
