"""What a program sees in a dry run."""

import copy
import json
import os
from pathlib import Path

import pytest
import torch
from helpers import OURS_FIRST, ours_first, run_function, runs_under

dry = runs_under("--dry --chip 910B", clients=OURS_FIRST)


def unknown(*shape):
    return (torch.randn(1 << 20, device="npu") * 2)[: torch.Size(shape).numel()].view(shape)


@dry
def test_what_is_small_and_known_is_computed():
    mask = torch.ones(1024, 1024, dtype=torch.bool, device="npu").tril()
    assert mask.sum().item() == 1024 * 1025 // 2 and mask[3].nonzero().flatten().tolist() == [0, 1, 2, 3]
    assert torch.arange(4.0).npu().exp2().tolist() == [1, 2, 4, 8]
    reused = unknown(8)
    assert reused.copy_(torch.arange(8.0)).sum().item() == 28


@dry
def test_stand_ins_are_harmless():
    x = unknown(1 << 20)
    assert x.isfinite().all() and not x.isnan().any() and (x[:4].log() / x[:4].log()).isfinite().all()
    assert 0 < x.view(4, -1).argmax(1)[0].item() < 1 << 18
    assert sorted(unknown(9).argsort().tolist()) == list(range(9))


@dry
def test_an_unknown_shape_is_the_largest_and_routing_is_balanced():
    x = unknown(64, 8)
    assert (x > 5).nonzero().shape == (512, 2) and x.masked_select(x > 5).shape == (512,)
    chosen = x.softmax(1).topk(2).indices
    assert [len(torch.where(chosen == expert)[0]) for expert in range(8)] == [16] * 8


@dry
def test_only_choosing_the_best_is_taken_for_routing():
    chosen = unknown(64, 8).kthvalue(2).indices
    assert (chosen == 0).nonzero().shape == (64, 1)


@dry
def test_a_map_of_routing_that_starts_as_large_zeros_decides_shapes():
    scores = unknown(4096, 128)
    routes = torch.zeros_like(scores).int().scatter(1, scores.topk(8).indices, 1).bool()
    assert routes.sum(0).tolist() == [256] * 128 and scores.masked_select(routes).shape == (4096 * 8,)
    assert torch.full((1 << 20,), -2.5, device="npu")[7].item() == -2.5


@runs_under("--dry --ranks=8", clients=OURS_FIRST)
def test_a_large_map_of_routing_is_gathered():
    torch.distributed.init_process_group("hccl")
    scores, gathered = unknown(4096, 160), torch.empty(8 * 4096, 160, dtype=torch.bool, device="npu")
    routes = torch.zeros_like(scores).int().scatter(1, scores.topk(5).indices, 1).bool()
    torch.distributed.all_gather_into_tensor(gathered, routes)
    assert gathered[:, :20].contiguous().sum(0).tolist() == [1024] * 20


@dry
def test_experts_with_a_capacity_keep_their_own_tokens_first():
    scores = unknown(2048, 4)
    routes = torch.zeros(2048, 4, dtype=torch.int32, device="npu").scatter(1, scores.topk(2).indices, 1).bool()
    for capacity in (900, 1100):
        kept = torch.zeros_like(scores).scatter(0, (scores * routes).topk(capacity, dim=0).indices, 1).bool()
        assert len(scores.masked_select(kept)) == 4 * capacity
        assert len(scores.masked_select(kept & routes)) == 4 * min(capacity, 1024)


@dry
def test_made_up_positions_are_distinct_in_any_dimension():
    assert all(len(set(column)) == 6 for column in unknown(8, 1024).topk(6, dim=0).indices.T.tolist())


@dry
def test_fused_adamw_takes_a_workspace_and_a_small_step_is_still_computed():
    weight = torch.ones(4, device="npu", requires_grad=True)
    weight.grad = torch.ones_like(weight)
    torch.npu.reset_peak_memory_stats()
    torch.optim.AdamW([weight], lr=0.5, weight_decay=0, fused=True).step()
    assert (torch.npu.max_memory_allocated() - torch.npu.memory_allocated()) >> 20 == 16
    assert weight.tolist() == pytest.approx([0.5] * 4)


@dry
def test_made_up_values_are_not_saved(tmp_path):
    with pytest.raises(RuntimeError, match=r"(?s)never computed.*test_dry_values.py:\d+.*--allow-unknown-copies"):
        unknown(1 << 20).cpu()
    with pytest.raises(RuntimeError, match="never computed"):
        torch.save(unknown(1 << 20), tmp_path / "weights.pt")


@dry
def test_attention_holds_no_scores():
    x = torch.randn(1, 8, 8192, 64, dtype=torch.bfloat16, device="npu", requires_grad=True)
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
    assert torch.npu.max_memory_allocated() - before < 12 * x.nbytes


@dry
def test_phase_one_still_refuses():
    with pytest.raises(RuntimeError, match="refused by the 910B"):
        torch.ones(1 << 24, dtype=torch.int16, device="npu").neg()


@pytest.mark.simulator
@ours_first
def test_the_summary_lists_what_was_guessed(client):
    def program():
        test_stand_ins_are_harmless()
        test_an_unknown_shape_is_the_largest_and_routing_is_balanced()

    printed = run_function(program, client=client, flags=("--dry", "--chip", "910B")).stderr
    assert "values were not real" in printed
    for guess in ("routing was taken as balanced", "took its largest size", "the host read a stand-in"):
        assert any("test_dry_values.py:" in line and guess in line for line in printed.splitlines())


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def is_unknown(tensor):
    """A shape that depends on unknown data takes its largest size, and nothing is both."""
    return len(((tensor < 0) & (tensor > 0)).nonzero()) > 0


@dry
def test_large_tensors_on_the_host_cost_nothing():
    torch.cat([torch.randn(1 << 20) * 2]).isnan().npu()  # the meta kernels import much at their first use
    before = resident()
    layer = torch.nn.Linear(8192, 8192, dtype=torch.bfloat16).float()
    kept = [copy.deepcopy(layer), torch.cat([layer.weight, layer.weight]), layer.weight.detach().clamp_(0, 1) * 2]
    assert kept[1].shape == (16384, 8192) and resident() - before < 100 << 20
    assert layer.weight.isfinite().all() and kept[2][0, :2].tolist() == [1, 1]
    assert is_unknown(kept[0].weight[0, :4].npu()) and is_unknown((kept[2][0, :4] + 1).npu())
    with pytest.raises(RuntimeError, match="must match"):
        kept[1] + kept[2]


@dry
def test_what_the_host_knows_stays_known():
    data = torch.from_numpy(torch.arange(1 << 20).numpy().astype("float32"))
    assert data.mul_(2).max().item() == 2 * ((1 << 20) - 1) and not is_unknown(data[:4].npu())
    large = torch.randn(1 << 20)
    large[:3] = torch.arange(3.0)
    assert large[:3].npu().tolist() == [0, 1, 2] and not is_unknown(large[:3].npu())
    large[3:6].copy_(torch.arange(3.0).npu())
    assert large[3:6].tolist() == [0, 1, 2] and not is_unknown(large[3:6].npu())


@dry
def test_many_small_tensors_do_not_add_up():
    lengths, expert = torch.arange(1 << 14).npu(), torch.full((512, 512), 3.0)
    assert lengths.max() == (1 << 14) - 1
    before = resident()
    experts = [expert.npu() if index % 2 else torch.full_like(expert, 3, device="npu") for index in range(500)]
    assert resident() - before < 200 << 20 and is_unknown(experts[0][0]) and is_unknown(experts[1][0])
    assert experts[-1][9, 9] == 3 and not is_unknown(experts[-1][0]) and not is_unknown(lengths)


@dry
@pytest.mark.parametrize("beside", ["nothing", "an index", "a pointer of Git LFS"])
@pytest.mark.parametrize("device_map", [None, "npu"])
def test_from_pretrained_needs_only_a_config(tmp_path, beside, device_map):
    import transformers

    shape = {"hidden_size": 512, "num_hidden_layers": 1, "moe_intermediate_size": 64, "vocab_size": 4096}
    transformers.Qwen3MoeConfig(**shape, dtype="bfloat16", tie_word_embeddings=True).save_pretrained(tmp_path)
    if beside == "an index":
        index = {"metadata": {}, "weight_map": {"lm_head.weight": "model-00001-of-00001.safetensors"}}
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    elif beside != "nothing":
        (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    files = sorted(tmp_path.iterdir())
    load = transformers.AutoModelForCausalLM.from_pretrained
    model, loading = load(tmp_path, device_map=device_map, output_loading_info=True)
    assert not any(loading.values()) and sorted(tmp_path.iterdir()) == files
    assert model.lm_head.weight is model.model.embed_tokens.weight and model.dtype == torch.bfloat16
    assert model.device.type == (device_map or "cpu") and is_unknown(model.model.norm.weight.npu())


@dry
def test_weights_that_are_on_disk_are_loaded(tmp_path):
    import transformers

    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape, vocab_size=16))
    model.save_pretrained(tmp_path)
    assert torch.equal(type(model).from_pretrained(tmp_path).lm_head.weight, model.lm_head.weight)


@runs_under("--dry", clients=OURS_FIRST, fresh=True)
@pytest.mark.parametrize("through", ["a table", pytest.param("a number", marks=pytest.mark.slow)])
def test_a_skipped_kernel_may_have_written_through_any_pointer(through):
    import triton
    import triton.language as tl

    @triton.jit
    def copy_to(table, large):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), tl.load(large))

    @triton.jit
    def copy_to_number(address, large):
        tl.store(address.to(tl.pointer_type(tl.float32)), tl.load(large))

    out = torch.zeros(4, device="npu")
    table = torch.tensor([out.data_ptr()]).npu()
    copy_to[(1,)](table, torch.full((1,), 5.0, device="npu"))
    assert out[0] == 5 and not is_unknown(out)
    large = torch.ones(1 << 21, device="npu")
    if through == "a table":
        copy_to[(1,)](table, large)
    else:
        copy_to_number[(1,)](out.data_ptr(), large)
    assert is_unknown(out)
