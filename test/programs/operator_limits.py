"""Prints, as JSON, what the client raises for the first two samples of each OpInfo entry, in each dtype.

Its argument is a regular expression for the entries. Samples that the CPU cannot run are left out.
"""

import contextlib
import itertools
import json
import re
import sys
import warnings
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent.parent))
from conformance.checks import ENTRIES, Case

DTYPES = "float32 float16 bfloat16 float64 complex32 complex64 complex128 bool uint8 int8 int16 int32 int64"


def is_ordinary(sample):
    return not torch.is_tensor(sample.input) or (sample.input.layout == torch.strided and sample.input.numel() > 1)


def error_of(case):
    try:
        args, kwargs = case.bind("npu")
        case.op(*args, **kwargs)
        torch.npu.synchronize()
    except Exception as error:
        with contextlib.suppress(RuntimeError):
            torch.npu.synchronize()
        return " ".join(str(error).split())
    return ""


warnings.simplefilter("ignore")
errors = {}
for (entry, op), name in itertools.product(ENTRIES.items(), DTYPES.split()):
    if re.search(sys.argv[1], entry) and (dtype := getattr(torch, name)) in op.supported_dtypes("cpu"):
        torch.default_generator.manual_seed(0)
        samples = itertools.islice(filter(is_ordinary, op.sample_inputs_func(op, "cpu", dtype, False)), 2)
        for index, case in enumerate([Case(op, sample) for sample in samples]):
            if case.reference() is not None and (error := error_of(case)):
                errors[f"{entry} {name} {index}"] = error
print(json.dumps(errors))
