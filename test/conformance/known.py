"""What the sweep has to know about particular entries, and every difference from the CPU that it accepts."""

import torch

# These compile CUDA source.
NOT_FOR_THIS_DEVICE = {
    "jiterator_2inputs_2outputs",
    "jiterator_4inputs_with_extra_args",
    "jiterator_binary",
    "jiterator_binary_return_by_ref",
    "jiterator_unary",
}
UNINITIALIZED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
# The CPU's own kernels crash on these made-up empty inputs, or return unwritten memory, so there is nothing to compare.
CPU_FAILS_ON_EMPTY = {"_segment_reduce", "lu_unpack", "nn.functional.multilabel_margin_loss", "resize_", "resize_as_"}

_NORMS = {"native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update", "native_layer_norm"}
_FACTORIZATIONS = (
    "linalg.",
    "lu",
    "cholesky",
    "svd",
    "pca",
    "qr",
    "geqrf",
    "ormqr",
    "pinverse",
    "logdet",
    "matrix_exp",
)
_ARITHMETIC = ("linalg.cross", "linalg.diagonal", "linalg.vecdot", "linalg.vector_norm", "linalg.vander")


def is_factorization(op):
    """LAPACK promises nothing for NaN and infinity."""
    return op.name.startswith(_FACTORIZATIONS) and op.name not in _ARITHMETIC


def elements_are_independent(op):
    return not any(word in op.name for word in ("dropout2d", "dropout3d", "feature_", "attention", "lowrank", "pool"))


def comparable(op, result, sample):
    """The part of a result that every device has to agree on."""
    if op.name in _NORMS and isinstance(result, tuple):
        # Saved statistics differ as they do with CUDA: float32 for half precision, and not empty in evaluation.
        training = op.name in ("native_layer_norm", "_batch_norm_with_update") or sample.args[-3]
        return result[:3] if training and result[0].dtype == torch.float32 else result[0]
    return result


def _differences(*groups):
    return {
        (check, entry): why for why, checks, entries in groups for check in checks.split() for entry in entries.split()
    }


# For each client: why entries do not match the CPU, in which checks ("*" is all), and the entries.
DIFFERENCES = {
    "npu_backend": _differences(
        ("the scan rounds in another order, which a sample around 1e4 magnifies", "gradients", "logcumsumexp"),
        ("as with CUDA, the statistics saved in evaluation are not empty", "out", "native_batch_norm"),
        ("the CPU's kernel returns an empty input's own shape", "empty", "nn.functional.pixel_unshuffle"),
        ("ATen's form for other devices raises IndexError, not RuntimeError", "errors", "narrow_copy"),
        (
            "the CPU's fused kernel gives zeros for a query that is NaN, and ours gives NaN",
            "nan_and_inf",
            "nn.functional.scaled_dot_product_attention",
        ),
        ("the CPU's maximum passes over NaN, and ours propagates it", "nan_and_inf", "nn.functional.embedding_bag"),
        (
            "in another order of operations, some results that are not finite are NaN in place of infinity, or back",
            "nan_and_inf",
            "fft.fft fft.ifft fft.ihfft fft.rfft "
            "fft.fft2 fft.fftn fft.hfft fft.hfft2 fft.hfftn fft.ifft2 fft.ifftn fft.ihfft2 fft.ihfftn fft.irfft "
            "fft.irfft2 fft.irfftn fft.rfft2 fft.rfftn",
        ),
    ),
    "torch_npu": _differences(
        ("it has no kernels for these sparse layouts", "*", "sparse.mm.reduce sparse.sampled_addmm"),
        (
            "it refuses the channels-last memory format",
            "*",
            "bfloat16 bool byte cdouble cfloat chalf char float half int long short to "
            "nn.functional.max_unpool2d nn.functional.max_unpool2d.grad",
        ),
        ("it turns float64 into float32", "*", "double float_power"),
        ("a sample asks for float64, which a card refuses", "*", "log_softmax.with_dtype"),
        ("its gradient fails on empty matrices", "gradients", "__rmatmul__ matmul linalg.pinv.singular"),
        ("its dropout masks are bits, not bools", "*", "native_dropout_backward"),
        ("the statistics of an empty input have another shape", "float32", "native_layer_norm"),
        (
            "its pooling indices are int32, or an opaque mask",
            "float32 float16 bfloat16",
            "nn.functional.adaptive_max_pool3d nn.functional.max_pool1d nn.functional.max_pool2d "
            "nn.functional.max_pool3d",
        ),
        ("it gives the target no gradient", "gradients", "nn.functional.binary_cross_entropy_with_logits"),
        ("it ignores `approximate`, unless TORCH_NPU_USE_COMPATIBLE_IMPL=1", "*", "nn.functional.gelu"),
        ("it gives the window no gradient", "gradients", "stft"),
    ),
}
# Where a named chip makes this backend follow torch_npu.
WITH_A_CHIP = _differences(
    ("its indices are int32, as torch_npu's are", "*", "nn.functional.adaptive_max_pool3d nn.functional.max_pool3d"),
)


def reason(client, chip, check, entry):
    reasons = DIFFERENCES[client] | (WITH_A_CHIP if chip else {})
    return reasons.get((check, entry)) or reasons.get(("*", entry))
