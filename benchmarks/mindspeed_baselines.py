"""Holds dry runs against the memory that MindSpeed-LLM publishes from cards. docs/training-stacks.md has the set-up."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Each job with the size of its tokenizer's vocabulary. They were chosen by their arguments, before any was run.
JOBS = {
    "baichuan2_13b_tp8_pp1_mcore": 125696,
    "chatglm3_tp1_pp2_rope": 65024,
    "glm4_9b_8k_tp2_pp2_ptd": 151552,
    "llama2_tp1_pp8_patch_gloo_ptd": 32000,
    "llama3_tp2_pp2_vpp1": 128256,
    "seed_oss_36b_tp2pp2": 155136,
    "chatglm3_gqa_cp4": 65024,
    "internlm3_8b_tp1_pp4_cp2_ptd": 128512,
    "pretrain_qwen3_8b_4k_hybridcp_gqa": 151936,
    "qwen3_30b_tp4_cp2_ep2": 151936,
    "mixtral_mcore_tp4_cp2_ep2_ptd": 32000,
    "gpt4_mcore_tp4_cp2_32k_moe_drop": 50257,
    "deepseek2_tp1_pp1_mcore_moe": 102400,
    "phi35_moe_tp1_pp8_mcore": 32064,
    "deepseek_v3_mcore_tp1_pp2_ep4": 129280,
}
_CHECKOUTS = "MindSpeed-LLM", "MindSpeed", "Megatron-LM"
_NAMES_A_FILE = "--data-path", "--load", "--merge-file", "--tokenizer-model", "--tokenizer-name-or-path", "--vocab-file"
_MEMORY = re.compile(r"\[Rank (\d+)\] \(after 1 iterations\) memory \(MB\) \| allocated: (\S+) \| max allocated: (\S+)")
# With no PATH, a job's script starts nothing. This takes down what it would have given torchrun.
_READER = """
command_not_found_handle() { :; }
torchrun() { printf '%s\\0' "$PYTORCH_NPU_ALLOC_CONF" "$@" > arguments; }
source "$1"
"""


@dataclasses.dataclass(frozen=True)
class Job:
    ranks: int
    allocator: str
    arguments: list[str]

    def ends_of_the_pipeline(self) -> list[int]:
        """The first rank of the first stage, and of the last."""
        stages = int(self.arguments[self.arguments.index("--pipeline-model-parallel-size") + 1])
        return sorted({0, self.ranks - self.ranks // stages})


@dataclasses.dataclass(frozen=True)
class Memory:
    """In MiB, after the first iteration."""

    allocated: float
    peak: float


def read_job(script: Path) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        command = [shutil.which("bash") or "bash", "-c", _READER, "bash", str(script)]
        subprocess.run(command, cwd=folder, env={"PATH": folder}, capture_output=True, check=False)
        allocator, *words = Path(folder, "arguments").read_text().split("\0")[:-1]
    start = next(i for i, word in enumerate(words) if word.endswith("pretrain_gpt.py")) + 1
    arguments = words[start:]
    for option in _NAMES_A_FILE:
        if option in arguments:
            del arguments[arguments.index(option) : arguments.index(option) + 2]
    arguments = [word for word in arguments if word != "--exit-on-missing-checkpoint"]
    return Job(int(words[words.index("--nproc_per_node") + 1]), allocator, arguments)


def published(baseline: Path) -> dict[int, Memory]:
    rows = json.loads(baseline.read_text())["memo info"]
    return {row["rank"]: Memory(row["allocated memory"], row["max allocated memory"]) for row in rows}


def forecast(sources: Path, job: Job, vocabulary: int, log: Path, old_adamw: bool) -> dict[int, Memory]:
    """The figures that the job prints itself. It gets made-up data and no checkpoint."""
    folders = [sources / name for name in _CHECKOUTS]
    folders += [Path(sys.prefix, "stacks", name) for name in ("mindspeed", "common")]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    if job.allocator:
        variables["PYTORCH_NPU_ALLOC_CONF"] = job.allocator
    command = [sys.executable, "-m", "npu_tools", "run", "--client=torch_npu", "--dry", "--chip=Ascend910B3"]
    command += [f"--ranks={job.ranks}", f"--rank={','.join(map(str, job.ends_of_the_pipeline()))}"]
    if old_adamw:
        command.append(str(Path(__file__).with_name("mindspeed_old_adamw.py")))
    command += [str(sources / "MindSpeed-LLM/pretrain_gpt.py"), *job.arguments]
    command += ["--mock-data", "--tokenizer-type=NullTokenizer", f"--vocab-size={vocabulary - 1}", "--num-workers=0"]
    with log.open("w") as output:
        environment = os.environ | variables
        subprocess.run([*command, "--exit-interval=1"], env=environment, stdout=output, stderr=output, check=False)
    return {int(rank): Memory(float(held), float(peak)) for rank, held, peak in _MEMORY.findall(log.read_text())}


def compare(sources: Path, name: str, logs: Path, old_adamw: bool) -> float:
    """Prints a row for each end of the pipeline. Gives the worse error of the peak."""
    tests = sources / "MindSpeed-LLM/tests"
    job, cards = read_job(next(tests.rglob(f"{name}.sh"))), published(next(tests.rglob(f"{name}.json")))
    log = logs / f"{name}.log"
    ours = forecast(sources, job, JOBS[name], log, old_adamw)
    errors = []
    for rank in job.ends_of_the_pipeline():
        start = f"| `{name}` | {rank} of {job.ranks} | {cards[rank].allocated:.1f} |"
        if rank in ours:
            errors.append(ours[rank].peak / cards[rank].peak - 1)
            rest = f"{ours[rank].allocated:.1f} | {cards[rank].peak:.1f} | {ours[rank].peak:.1f} | {errors[-1]:+.2%}"
        else:
            errors.append(float("inf"))
            rest = f"| {cards[rank].peak:.1f} | | failed: see {log}"
        print(start, rest, "|", flush=True)
    return max(map(abs, errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="the default is all of them")
    parser.add_argument("--logs", type=Path, default=Path("build/mindspeed"), help="a folder for each job's output")
    parser.add_argument("--old-adamw", action="store_true", help="use the AdamW operator of before June 2025")
    given = parser.parse_args()
    if unknown := sorted(set(given.jobs) - set(JOBS)):
        parser.error(f"no job is named {unknown[0]}; there are {', '.join(JOBS)}")
    sources = Path(os.environ.get("MINDSPEED_SOURCES", "")).absolute()
    if not all((sources / name).is_dir() for name in _CHECKOUTS):
        parser.error(f"MINDSPEED_SOURCES must name a folder with checkouts of {', '.join(_CHECKOUTS)}")
    given.logs.mkdir(parents=True, exist_ok=True)
    print("| Job | Rank | Held: card | Held: dry run | Peak: card | Peak: dry run | Error of the peak |")
    print("|---|---|--:|--:|--:|--:|--:|")
    errors = [compare(sources, name, given.logs, given.old_adamw) for name in given.jobs or JOBS]
    print(f"\nThe median error of {len(errors)} jobs is {statistics.median(errors):.2%}.")


if __name__ == "__main__":
    main()
