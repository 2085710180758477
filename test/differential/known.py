"""Why each difference on record remains: its marks, a pattern for its groups, and the reason."""

import re

REASONS = [
    (
        "T",
        r"cholesky_(inverse|solve)|linalg\.(cholesky|lstsq.*)|(pca|svd)_lowrank|fft\.rfft[2n]|stft",
        "each client's result has the order in which its own algorithm leaves it",
    ),
    ("W", "fused:npu_(format_cast|convert_weight_to_int4pack)", "torch_npu cannot trace it, and here it is ATen's ops"),
    ("W", "fused:npu_(geglu_grad|moe_gating_top_k_backward)", "torch_npu's shape function is missing or wrong"),
    ("W", "names:torch_npu", "the alias has imported `testing` already"),
    ("A", "fused:npu_fusion_attention(_grad)?", "its seed is a number, which a traced graph would keep"),
    ("A", "fused:npu_(kv_rmsnorm_rope_cache|scatter_nd_update_)", "it returns an argument that it has written"),
    ("D", r"nn\.functional\.adaptive_max_pool3d", "torch_npu takes float64 to the CPU, whose indices are int64"),
    ("DT", "_batch_norm_with_update", "torch_npu falls back, so its results have the CPU's dtypes and strides"),
    ("AT", "format:resize_(as_)?", "torch_npu's resize_ ignores the memory format"),
    ("D", "native_dropout_backward", "torch_npu keeps an integer gradient's dtype, and no program has one"),
    ("D", r"linalg\.vecdot", "torch_npu's autocast leaves it out, and ours has CUDA's lists"),
    ("D", "cuda:names", "transfer_to_npu gives torch.cuda one more name here"),
    ("S", r"nn\.functional\.binary_cross_entropy_with_logits", "torch_npu gives the target no gradient"),
    (
        "S",
        "fused:npu_(cross_entropy_loss|add_rms_norm_dynamic_quant|apply_adam)",
        "torch_npu's shape function disagrees with its own kernel",
    ),
    ("A", "cuda:typed_tensor", "the alias's typed tensor classes are Python's, and fail under torch.compile"),
    ("H", "sparse:(mul|mul_by_dense|sparse_mask)", "torch_npu converts compressed indices on the host"),
    ("F", "sparse:(mul|mul_by_number)", "this backend has no kernel for the product, and falls back"),
]


def reason(group, mark):
    return next((why for marks, groups, why in REASONS if mark in marks and re.fullmatch(groups, group)), None)
