"""torchtitan with its NPU plugin, unedited, on two ranks."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from helpers import TWO_RANKS, run_client

PACKAGES = [Path(sys.prefix, "stacks", name) for name in ("torchtitan", "common")]
pytestmark = [
    pytest.mark.simulator,
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(Path.exists, PACKAGES)), reason="needs the stacks, which `make test-all` installs"),
]

WORDS = ["<s>", "</s>", *map(str, range(30))]
JOB = """
    --model.name llama3 --model.flavor debugmodel --model.hf-assets-path tokenizer
    --model.converters npu_rms_norm,npu_rope --training.dataset c4_test --training.dataset-path data
    --training.seq-len 32 --training.local-batch-size 2 --training.steps 3 --lr-scheduler.warmup-steps 1
    --metrics.log-freq 1 --metrics.disable-color-printing --debug.seed 0 --checkpoint.enable --checkpoint.interval 1
"""


def write_inputs(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, unk_token="0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(WORDS[:2])
    for name in ("tokenizer", "data"):
        (folder / name).mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer/tokenizer.json"))
    (folder / "tokenizer/tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
    lines = [json.dumps({"text": " ".join(WORDS[2 + start % 9 :])}) for start in range(64)]
    (folder / "data/train.json").write_text("\n".join(lines))


def train(client, folder, arguments=""):
    """Gives the loss of each step, by its number, and the calls that were made."""
    trace = folder / f"{client}.trace"
    result = run_client(
        client,
        *TWO_RANKS,
        *f"-m torchtitan_npu.entry {JOB} {arguments}".split(),
        flags=("--chip=910B", "--check", "--report=report.json"),
        cwd=folder,
        PYTHONPATH=os.pathsep.join(map(str, PACKAGES)),
        HF_HOME=folder / "cache",
        HF_HUB_OFFLINE=1,
        NPU_SIM_TRACE=trace,
        NPU_BACKEND_FALLBACK=None,
    )
    assert json.loads((folder / "report.json").read_text())["verdict"] == "pass", result.stderr
    losses = {int(step): float(loss) for step, loss in re.findall(r"step: +(\d+) +loss: +(\S+)", result.stdout)}
    return losses, {json.loads(line)["call"] for line in trace.read_text().splitlines()}


def test_the_alias_resumes_what_torch_npu_saved_with_the_same_loss(tmp_path):
    write_inputs(tmp_path)
    theirs, their_calls = train("torch_npu", tmp_path, "--checkpoint.async-mode async")
    assert list(theirs) == [1, 2, 3] and theirs[3] < theirs[2] < theirs[1]
    ours, our_calls = train("npu_backend", tmp_path, "--checkpoint.load-step 1")
    assert ours == pytest.approx({2: theirs[2], 3: theirs[3]}, rel=2e-3)
    assert their_calls & our_calls >= {"aclnnRmsNormGrad", "aclnnRotaryPositionEmbeddingGrad", "HcclReduceScatter"}
