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
MAY_RETURN_HOST_TENSORS = set()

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


# For each client, (check, entry) to the reason why it does not match the CPU. "*" stands for every check.
DIFFERENCES = {"npu_backend": {}, "torch_npu": {}}


def reason(client, check, entry):
    return DIFFERENCES[client].get((check, entry)) or DIFFERENCES[client].get(("*", entry))
