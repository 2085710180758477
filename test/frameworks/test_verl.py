"""verl, unedited. These call its own functions, and never start Ray."""

import os
import re
import sys
from pathlib import Path

import pytest
from helpers import ROOT, both_clients, run, run_client

FOLDERS = [Path(sys.prefix, "stacks", name) for name in ("verl", "common")]
PROGRAMS = ROOT / "test/frameworks/programs"
VARIABLES = {
    "PYTHONPATH": os.pathsep.join(map(str, FOLDERS)),
    "RAY_ENABLE_AUTO_CONNECT": 0,  # or a call of Ray's would start it
    "HF_HUB_OFFLINE": 1,
    "GLOO_SOCKET_IFNAME": "lo",
    "NPU_BACKEND_FALLBACK": None,
}
FLAGS = "--chip", "910B", "--check", "--strict", "--memory", "1G", "--devices", "2"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.simulator,
    pytest.mark.skipif(not all(map(Path.exists, FOLDERS)), reason="needs the stacks, which `make test-all` installs"),
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Their folder, and the loss of the first step."""
    folder = tmp_path_factory.mktemp("verl")
    return folder, float(run(sys.executable, PROGRAMS / "verl_inputs.py", cwd=folder, **VARIABLES).stdout)


@both_clients
def test_the_sft_trainer(client, inputs, tmp_path):
    folder, first_loss = inputs
    options = f"""data.train_files={folder}/sums.parquet data.train_batch_size=4 data.micro_batch_size_per_gpu=2
        data.max_length=128 data.max_token_len_per_gpu=128 data.num_workers=0 model.path={folder}/model
        model.use_remove_padding=True engine=fsdp engine.strategy=fsdp2 engine.use_torch_compile=False optim.lr=1e-3
        trainer.logger=[console] trainer.total_training_steps=3 trainer.save_freq=3 trainer.device=npu
        trainer.default_local_dir=saved"""
    one_rank = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}
    one_rank["DIST_INIT_METHOD"] = f"file://{tmp_path}/store?rank=0&world_size=1"
    command = "-m", "verl.trainer.sft_trainer", *options.split()
    result = run_client(client, *command, flags=FLAGS, cwd=tmp_path, **one_rank, **VARIABLES)
    losses = [float(loss) for loss in re.findall(r"train/loss:([\d.]+)", result.stdout)]
    assert losses[0] == pytest.approx(first_loss, rel=0.005) and losses[0] > losses[1] > losses[2]
    assert list(tmp_path.glob("saved/global_step_3/model_*.pt")) and "PASS on a 910B" in result.stderr


@both_clients
def test_the_queries_and_the_weight_transfer(client):
    assert "PASS on a 910B" in run_client(client, PROGRAMS / "verl_weights.py", flags=FLAGS, **VARIABLES).stderr
