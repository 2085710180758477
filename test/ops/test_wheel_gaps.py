"""Operators that only Huawei's torch_npu calls, and the paths of its own that lead to them."""

import json

import pytest
import torch
from helpers import BOTH, THEIRS, assert_matches, only_torch_2_13, run_function, runs_under, torch_npu

pytestmark = pytest.mark.simulator
theirs = runs_under("--chip 910B --check", clients=THEIRS)


@theirs
@pytest.mark.filterwarnings("ignore:.*storage_offset")
def test_a_strided_tensor_goes_to_another_device():
    x = torch.arange(24.0).view(2, 3, 4)
    for view in (lambda t: t.transpose(1, 2), lambda t: t[1].t(), lambda t: t[:, 1:, ::2]):
        assert_matches(view(x.to("npu:0")).to("npu:1"), view(x))
    target = torch.zeros(3, 8).to("npu:1")
    target[:, 1::2] = x[1].to("npu:0")
    assert_matches(target, torch.stack([torch.zeros(3, 4), x[1]], 2).flatten(1))


@theirs
@pytest.mark.filterwarnings("ignore:Sparse invariant")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_coalesce(dtype):
    x = torch.sparse_coo_tensor([[1, 0, 1], [2, 1, 2]], torch.arange(6, dtype=dtype).view(3, 2), (2, 3, 2))
    result = x.npu().coalesce()
    assert result.indices().tolist() == [[0, 1], [1, 2]] and result.values().tolist() == [[2, 3], [4, 6]]


@theirs
@pytest.mark.parametrize("options", [{}, {"normalized": True, "onesided": False, "hop_length": 3}])
def test_stft(options):
    x, window = torch.randn(2, 40), torch.hann_window(6)
    result = torch.stft(x.npu(), 8, win_length=6, window=window.npu(), return_complex=True, **options)
    assert_matches(result, torch.stft(x, 8, win_length=6, window=window, return_complex=True, **options))


@theirs
@only_torch_2_13("torch_npu 2.10 lacks the operator")
def test_attention_over_two_blocks_merges_into_that_over_both():
    q, k, v = (torch.randn(8, 2, 64).npu() for _ in range(3))
    whole, *parts = (
        torch_npu.npu_fusion_attention(q, k[keys], v[keys], 2, "SBH")[:3] for keys in (slice(8), slice(3), slice(3, 8))
    )
    merged = torch_npu.npu_ring_attention_update(*parts[0], *parts[1], input_layout="SBH")
    torch.testing.assert_close([each.cpu() for each in merged], [each.cpu() for each in whole], rtol=1e-4, atol=1e-4)


@runs_under("--check", clients=BOTH)
def test_attention_reads_a_cache_in_the_nz_layout():
    def attend(key, value):
        table = torch.tensor([[2, 0]], dtype=torch.int32).npu()
        return torch_npu.npu_fused_infer_attention_score(
            query, key.npu(), value.npu(), num_heads=2, input_layout="BNSD", block_table=table, block_size=128,
            actual_seq_lengths_kv=[150],
        )[0].cpu()  # fmt: skip

    query, caches = torch.randn(1, 2, 1, 128).half().npu(), torch.randn(2, 3, 2, 128, 128).half()
    tiled = caches.unflatten(-1, (8, 16)).transpose(-2, -3).contiguous()
    assert torch.equal(attend(*tiled), attend(*caches))


def test_the_race_in_its_own_copy_is_a_warning(tmp_path):
    def program():
        assert (torch.arange(4, device="npu:0") != 0).to("npu:1", torch.int32).tolist() == [0, 1, 1, 1]

    run_function(program, client="torch_npu", flags=["--check", "--report", tmp_path / "report.json"])
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["verdict"] == "pass" and {bug["severity"] for bug in report["bugs"]} == {"warning"}
    assert all(bug["reason"].startswith("race: torch_npu's own copy") for bug in report["bugs"])
