"""MindSpeed-LLM's pretrain_gpt.py, unedited, under torch_npu."""

import json
import os
import re
import sys
from pathlib import Path

import mindspeed_weights as model
import pytest
from helpers import TWO_RANKS, run_client

SOURCES = Path(os.environ.get("MINDSPEED_SOURCES", "")).absolute()
CHECKOUTS = [SOURCES / name for name in ("MindSpeed-LLM", "MindSpeed", "Megatron-LM")]
PACKAGES = [Path(sys.prefix, "stacks", name) for name in ("mindspeed", "common")]
pytestmark = [
    pytest.mark.simulator,
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(Path.exists, PACKAGES)), reason="needs the stacks, which `make test-all` installs"),
    pytest.mark.skipif(
        not all(map(Path.exists, CHECKOUTS)),
        reason="needs MINDSPEED_SOURCES, a folder with checkouts of Ascend/MindSpeed-LLM at c77308a1, Ascend/MindSpeed "
        "at 028de58c and NVIDIA/Megatron-LM at core_v0.12.1",
    ),
]

ANY_JOB = """
    --use-mcore-models --transformer-impl local --distributed-backend nccl --ckpt-format torch --bf16
    --position-embedding-type rope --normalization RMSNorm --swiglu --disable-bias-linear --group-query-attention
    --untie-embeddings-and-output-weights --attention-dropout 0 --hidden-dropout 0 --no-masked-softmax-fusion
    --use-flash-attn --use-distributed-optimizer --micro-batch-size 1 --lr 1e-3 --lr-decay-style constant
    --mock-data --tokenizer-type NullTokenizer --make-vocab-size-divisible-by 1 --num-workers 0 --split 100,0,0
    --eval-iters 0 --eval-interval 100 --log-interval 1 --moe-token-dispatcher-type alltoall --moe-grouped-gemm
"""
SMALL = f"""
    --num-layers {model.LAYERS} --hidden-size {model.WIDTH} --ffn-hidden-size {model.INNER}
    --num-attention-heads {model.HEADS} --num-query-groups {model.GROUPS} --vocab-size {model.WORDS - 1}
    --num-experts {model.EXPERTS} --moe-ffn-hidden-size {model.EXPERT_INNER} --moe-router-topk 2
    --first-k-dense-replace {model.DENSE_LAYERS} --moe-layer-freq 1 --moe-router-load-balancing-type none
    --seq-length 64 --max-position-embeddings 64 --global-batch-size 2 --train-iters 3
    --load start --finetune --no-load-optim --no-load-rng --exit-on-missing-checkpoint
"""
FUSED = "--use-fused-rotary-pos-emb --use-fused-swiglu --use-fused-rmsnorm --gemm-gradient-accumulation-fusion"
ALONE = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}


def pretrain(folder, arguments, flags, launcher=(), **variables):
    return run_client(
        "torch_npu",
        *launcher,
        CHECKOUTS[0] / "pretrain_gpt.py",
        *f"{ANY_JOB} {arguments}".split(),
        flags=[*flags.split(), "--report=report.json"],
        cwd=folder,
        PYTHONPATH=os.pathsep.join(map(str, CHECKOUTS + PACKAGES)),
        CUDA_DEVICE_MAX_CONNECTIONS=1,
        TORCH_EXTENSIONS_DIR=folder / "extensions",  # which MindSpeed removes if it holds a lock
        **variables,
    )


def train(folder, arguments, layout, launcher=(), **variables):
    """Gives each iteration's loss and norm of the gradient."""
    model.write(folder / "start", **layout)
    output = pretrain(folder, f"{SMALL} {arguments}", "--chip=910B --check", launcher, **variables).stdout
    assert json.loads((folder / "report.json").read_text())["verdict"] == "pass"
    assert not [path for path in (folder / "extensions").rglob("*") if path.is_file()]
    return [[float(each) for each in re.findall(rf"{name}: (\S+)", output)] for name in ("lm loss", "grad norm")]


@pytest.fixture(scope="module")
def one_rank(tmp_path_factory):
    """Of MindSpeed's C++ modules, this needs only the grouped product."""
    losses, norms = train(tmp_path_factory.mktemp("one_rank"), "--no-gradient-accumulation-fusion", {}, **ALONE)
    assert len(losses) == 3
    return losses, norms


LAYOUTS = {
    "tensor": (
        "--tensor-model-parallel-size 2 --sequence-parallel --reuse-fp32-param",
        {"tensors": 2},
        "HcclReduceScatter aclnnRotaryPositionEmbeddingGrad",
    ),
    "pipeline": (
        "--pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 1 --moe-permute-fusion",
        {"stages": 2},
        "aclnnMoeTokenPermuteWithRoutingMapGrad aclnnMoeTokenUnpermuteWithRoutingMapGrad",
    ),
    "context and expert": (
        "--context-parallel-size 2 --context-parallel-algo megatron_cp_algo --use-fused-ring-attention-update "
        "--expert-model-parallel-size 2",
        {"experts": 2},
        "aclnnRingAttentionUpdateV2 HcclAlltoAllV",
    ),
}


def test_two_ranks_have_the_losses_of_one(one_rank, tmp_path, subtests):
    """One test, so that the run of one rank is not repeated in each worker."""
    for name, (arguments, layout, wanted) in LAYOUTS.items():
        with subtests.test(name):
            folder = tmp_path / name.split()[0]
            losses, norms = train(folder, f"{FUSED} {arguments}", layout, TWO_RANKS, NPU_SIM_TRACE=folder / "trace")
            assert losses == pytest.approx(one_rank[0], rel=1e-3)
            assert norms == pytest.approx(one_rank[1], rel=1e-2)
            called = {json.loads(line)["call"] for line in (folder / "trace").read_text().splitlines()}
            assert {*wanted.split(), "aclnnGroupedMatmulAdd"} - called == set()


# Qwen3-32B and Qwen3-30B-A3B, with the parameters of the first stage on one rank: those of experts, and the others.
LARGE = {
    "dense": (
        "--num-layers 64 --hidden-size 5120 --ffn-hidden-size 25600 --num-attention-heads 64 --num-query-groups 8 "
        "--tensor-model-parallel-size 4 --context-parallel-algo megatron_cp_algo --use-fused-ring-attention-update",
        (0, (32 * (5120 * 128 * 144 + 3 * 5120 * 25600) + 151936 * 5120) / 4),
    ),
    "moe": (
        "--num-layers 48 --hidden-size 2048 --ffn-hidden-size 6144 --num-attention-heads 32 --num-query-groups 4 "
        "--num-experts 128 --moe-router-topk 8 --moe-ffn-hidden-size 768 --expert-model-parallel-size 8 "
        "--moe-layer-freq -1 --first-k-dense-replace -1 --context-parallel-algo ulysses_cp_algo",
        (24 * 16 * 3 * 2048 * 768, 24 * (2048 * 128 * 72 + 2048 * 128) + 151936 * 2048),
    ),
}


@pytest.mark.parametrize(("name", "replicas"), [("dense", 2), ("moe", 8)])
def test_a_large_job_in_a_dry_run(name, replicas, tmp_path):
    arguments, (of_experts, others) = LARGE[name]
    arguments += f""" {FUSED} --kv-channels 128 --vocab-size 151935 --seq-length 8192 --max-position-embeddings 8192
        --pipeline-model-parallel-size 2 --context-parallel-size 2 --sequence-parallel --train-iters 2
        --global-batch-size {replicas // 2} --no-create-attention-mask-in-dataloader"""
    result = pretrain(tmp_path, arguments, "--dry --chip=Ascend910B3 --ranks=16")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["verdict"] == "pass" and report["memory"][0]["fits"]
    assert not re.search(r"moe.*largest size", result.stderr)
    # A weight in bfloat16 and its gradient in float32, and three more float32 numbers that the replicas share out.
    expected = 6 * (of_experts + others) + 12 * (of_experts + others / replicas)
    assert float(re.search(r"\| allocated: (\S+)", result.stdout)[1]) * 2**20 == pytest.approx(expected, rel=0.01)
