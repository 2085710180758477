"""action.yml and the example workflow. Neither has run on GitHub: these tests stand in for its runner."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
import yaml
from helpers import ROOT, run, skip_if_it_cannot_run

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
needs_actionlint = pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")


@needs_actionlint
def test_the_workflow_and_its_use_of_the_action(tmp_path):
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    workflow = (ROOT / "examples/ci/npu.yml").read_text()
    (workflows / "npu.yml").write_text(workflow)
    (workflows / "local.yml").write_text(workflow.replace("OWNER/npu_backend@COMMIT", "./"))
    # actionlint does not look into an action's steps, so they are also given to it as a workflow.
    inputs = {name: {"type": "string", "default": str(each["default"])} for name, each in ACTION["inputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    run("actionlint", cwd=tmp_path)


def run_steps(directory, source, *, status=0, **inputs):
    """Runs the shell steps, as if the cache were empty. Gives the last one's result."""
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    runner = {"GITHUB_ACTION_PATH": source, "RUNNER_TEMP": directory, "PIP_DISABLE_PIP_VERSION_CHECK": 1}
    runner |= {"GITHUB_OUTPUT": directory / "output", "GITHUB_ENV": directory / "env"}
    runner["PATH"] = os.pathsep.join([str(directory / "venv/bin"), os.environ["PATH"]])
    for step in (step for step in ACTION["runs"]["steps"] if "run" in step):
        own = {name: inputs[re.search(r"inputs\.(\w+)", text)[1]] for name, text in step.get("env", {}).items()}
        result = run("bash", "-eo", "pipefail", "-c", step["run"], status=None, timeout=1500, **runner, **own)
        if result.returncode:
            break
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("name", ["client", "torch"])
def test_a_bad_input_is_named_and_stays_text(name, tmp_path):
    result = run_steps(tmp_path, ROOT, status=1, **{name: f'"; touch {tmp_path}/ran; "$(touch {tmp_path}/ran)'})
    assert f"The input '{name}' accepts" in result.stderr and not os.listdir(tmp_path)


@pytest.mark.slow
@pytest.mark.simulator
@pytest.mark.skipif(not torch.__version__.endswith("+cpu"), reason="it would fetch PyTorch's own CPU build")
@pytest.mark.skipif(not shutil.which("ccache"), reason="builds the project, which needs ccache")
def test_the_steps_set_up_a_job(repository, tmp_path):
    skip_if_it_cannot_run("torch_npu")
    # The job sees this environment's packages, so that torch is there already. It does not read their .pth files.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "npu_backend" not in entry.name and entry.name != "__pycache__":
            (packages / entry.name).symlink_to(entry)
    run_steps(tmp_path, repository, client="torch_npu", torch=torch.__version__.removesuffix("+cpu"))
    assert re.fullmatch(r"key=npu-backend-[0-9a-f]{16}-[\w.-]+\n", (tmp_path / "output").read_text())
    name, _, client = (tmp_path / "env").read_text().strip().partition("=")
    program = "-c", "import torch; torch.ones(2).npu().exp().cpu()"
    summary = run(tmp_path / "venv/bin/npu-backend", "run", "--check", *program, cwd=tmp_path, **{name: client}).stderr
    assert re.search("PASS on a 910B.*Judged through torch_npu", summary)
    assert (packages / "npu_backend.pth").exists()
