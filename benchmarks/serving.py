"""vllm-ascend's decoding. It needs `npu-backend install-client vllm-ascend`, and downloads a model."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.timing import Result, Work, seconds

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPTS = [f"Here are {count} facts about the sea:" for count in range(2, 10)]
_TOKENS = 16


def _per_token(generate: Any) -> float:
    """The time for one token, with no prompt in it."""
    long: Work = lambda: generate(_TOKENS + 1)  # noqa: E731
    return (seconds(long, 1) - seconds(lambda: generate(1), 1)) / _TOKENS


def _ratios() -> list[float]:
    import transformers
    import vllm

    engine = vllm.LLM(_MODEL, enforce_eager=True, max_model_len=256, max_num_seqs=8, max_num_batched_tokens=256)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(_MODEL)
    batch = transformers.AutoTokenizer.from_pretrained(_MODEL)(_PROMPTS, return_tensors="pt")

    def served(count: int) -> None:
        engine.generate(_PROMPTS, vllm.SamplingParams(temperature=0, max_tokens=count, ignore_eos=True), use_tqdm=False)

    def on_cpu(count: int) -> None:
        model.generate(**batch, min_new_tokens=count, max_new_tokens=count, do_sample=False)

    return [_per_token(served) / _per_token(on_cpu) for _ in range(4)][1:]


def run() -> Iterator[Result]:
    command = [
        sys.executable,
        "-m",
        "npu_tools",
        "run",
        "--client=vllm-ascend",
        "--memory=2G",
        "-m",
        "benchmarks.serving",
    ]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    with tempfile.TemporaryDirectory() as directory:  # vllm-ascend writes a configuration file where it is started.
        printed = subprocess.check_output(command, cwd=directory, env=variables, stderr=subprocess.PIPE, text=True)
    ratios = next(line for line in printed.splitlines() if line.startswith("ratios "))
    yield Result("vllm-ascend, per token", "transformers on CPU", 2.0, json.loads(ratios.removeprefix("ratios ")))


if __name__ == "__main__":
    print("ratios", json.dumps(_ratios()))
