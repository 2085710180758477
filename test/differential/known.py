"""Why each difference on record remains: its marks, a pattern for its groups, and the reason."""

import re

_POOLS = r"nn\.functional\.(adaptive_)?max_pool\dd"

REASONS = [
    (
        "T",
        r"(?!cast:|sparse:|cuda:).*",
        "torch_npu gives a contiguous result where PyTorch follows the input's strides, or its own algorithm's. The "
        "compiler plans with PyTorch's strides, so the alias keeps them",
    ),
    (
        "W",
        "matmul|__rmatmul__",
        "for two integer vectors it is a dot product here, and a check would slow every matmul",
    ),
    ("W", r"fft\..*", "in float64 the wheel uses matmul, but on a card it may use a library that is not simulated"),
    ("W", "fused:npu_format_cast", "torch_npu cannot trace it, and here it is a plain copy"),
    ("W", "names:torch_npu", "the alias has imported `testing` already"),
    ("A", "fused:npu_fusion_attention", "it returns its seed as a number, which a traced graph would keep"),
    ("A", r"(masked\.)?logsumexp", "ATen composes it with masked_fill, which has no float64"),
    ("A", r"nn\.functional\.adaptive_max_pool3d", "torch_npu's kernel takes float64 to the CPU, and says nothing"),
    ("DS", _POOLS, "torch_npu's indices are int32, or an opaque mask. Autograd asks for them in every call"),
    ("D", "_batch_norm_with_update", "torch_npu falls back, so its statistics have the CPU's dtype"),
    ("D", "native_dropout_backward", "torch_npu keeps an integer gradient's dtype, and no program has one"),
    ("D", r"linalg\.vecdot", "torch_npu's autocast leaves it out, and ours has CUDA's lists"),
    ("D", "cuda:names", "transfer_to_npu gives torch.cuda one more name here"),
    ("S", r"nn\.functional\.binary_cross_entropy_with_logits", "torch_npu gives the target no gradient"),
    ("S", "fused:npu_cross_entropy_loss", "torch_npu's shape function disagrees with its own kernel"),
    ("H", r"conj_physical|fft\.ihfft[2n]", "this backend also calls conj_physical where torch_npu does not"),
    ("A", "cuda:typed_tensor", "the alias's typed tensor classes are Python's, and fail under torch.compile"),
    ("H", "sparse:(mul|mul_by_dense|sparse_mask)", "torch_npu converts compressed indices on the host"),
    ("F", "sparse:(mul|mul_by_number)", "this backend has no kernel for the product, and falls back"),
]


def reason(group, mark):
    return next((why for marks, groups, why in REASONS if mark in marks and re.fullmatch(groups, group)), None)
