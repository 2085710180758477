"""Makes the calls under one client. Its arguments are the file for the outcomes, and a pattern for the groups."""

import contextlib
import json
import os
import re
import sys
import warnings

import torch
from torch.utils import _pytree as pytree

from differential.cases import GROUPS


def describe(value):
    if not torch.is_tensor(value):
        # The values of numbers are conformance's business.
        return {
            "value": repr(value) if value is None or isinstance(value, bool | torch.dtype) else type(value).__name__
        }
    described = {"dtype": f"{value.dtype} {value.layout} {value.device.type}", "shape": list(value.shape)}
    if value.layout == torch.strided and value.numel():
        described["strides"] = [stride for size, stride in zip(value.shape, value.stride(), strict=True) if size > 1]
    return described


def outcome_of(call):
    try:
        results = call()
        torch.npu.synchronize()
    except Exception as error:
        # A failed launch is reported again by the next synchronisation, which must not be the next call's.
        with contextlib.suppress(RuntimeError):
            torch.npu.synchronize()
        return {"error": " ".join(f"{type(error).__name__}: {error}".split())[:400]}
    leaves = pytree.tree_leaves(results, is_leaf=lambda each: isinstance(each, torch.Size))
    return {"results": [{"shape": list(each)} if isinstance(each, torch.Size) else describe(each) for each in leaves]}


def main(path, pattern):
    warnings.simplefilter("ignore")
    with open(path, "w") as file:
        for group in filter(re.compile(pattern).search, GROUPS):
            for number, (variant, call) in enumerate(GROUPS[group]()):
                # The run's report names the test that reached each finding.
                case = os.environ["PYTEST_CURRENT_TEST"] = f"{group} {variant} {number}"
                print(json.dumps([case, outcome_of(call)]), file=file, flush=True)
                del os.environ["PYTEST_CURRENT_TEST"]


if __name__ == "__main__":
    main(*sys.argv[1:])
