"""Calls every public attribute of one kind of npu object with many arguments: `api_sweep.py KIND`.

Each call may work or raise. Its name is printed first, so the last line names one that kills the process.
"""

import contextlib
import io
import itertools
import sys
import warnings

import torch

import npu_backend  # noqa: F401


def matrix():
    return torch.arange(1.0, 5).view(2, 2).npu()


KINDS = {
    "float": matrix,
    "integer": lambda: torch.tensor([1, 0]).npu(),
    "complex": lambda: matrix().cfloat().conj(),
    "coo": lambda: matrix().to_sparse(),
    "csr": lambda: matrix().to_sparse_csr(),
    "quantized": lambda: torch.quantize_per_tensor(matrix(), 0.5, 0, torch.qint8),
    "storage": lambda: matrix().untyped_storage(),
    "typed storage": lambda: matrix().storage(),
}
OPERATORS = "array bool contains copy deepcopy dlpack dlpack_device float format getitem index int iter len reduce_ex "
OPERATORS += "repr reversed setitem sizeof"
VALUES = [KINDS[sys.argv[1]], matrix, KINDS["integer"], lambda: torch.ones(2, 2), lambda: 0, lambda: 1, lambda: (1, 1)]
SINGLES = [lambda: 2.5, lambda: "cpu", lambda: torch.half, lambda: abs, io.BytesIO, dict, lambda: matrix() > 2]
ARGUMENTS = [
    (),
    *((value,) for value in VALUES + SINGLES),
    *itertools.product(VALUES[:3] + VALUES[4:5], repeat=2),
    (VALUES[4], VALUES[2], VALUES[0]),
    (VALUES[4], VALUES[4], VALUES[5]),
]

warnings.simplefilter("ignore")
make, worked = KINDS[sys.argv[1]], set()
for name in dir(make()):
    if name.startswith("_") and name.strip("_") not in OPERATORS.split():
        continue
    for number, arguments in enumerate(ARGUMENTS):
        print(name, number, flush=True)
        with contextlib.suppress(Exception):
            result = getattr(make(), name)
            result = result(*(value() for value in arguments)) if callable(result) else result
            if torch.is_tensor(result):
                result.cpu()
            worked.add(name)
print(len(worked))
