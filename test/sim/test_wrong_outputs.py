"""Traces a client's calls, and plans each again through the C interface, with each output given a wrong shape."""

import contextlib
import ctypes
import inspect
import math
import re
import runpy
from ctypes import c_void_p

import acl
import pytest
import torch
from conformance.compare import tensors_in
from helpers import OURS_FIRST, ROOT, runs_under

from npu_tools import sim

DTYPES = {"float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "int64": 9, "float64": 11}
DTYPES |= {"bool": 12, "complex64": 16, "complex128": 17, "bfloat16": 27}
BY_VALUE = {"float": ctypes.c_float, "double": ctypes.c_double, "Text": str.encode}
WRITTEN = {"Out", "OptionalOut", "IndexOut", "Outs", "Resizable"}
ELEMENTS = 1 << 24
# Outputs whose shape no other argument settles, as "operator position".
FREE_OUTPUTS = {
    "aclnnBincount 4": "the client has read the largest value, and sized the output for it",
    "aclnnConvolutionBackward 15": "torch_npu passes a tensor for the gradient of a bias that it does not ask for",
    "aclnnDropoutGenMask 5": "a mask may have room to spare",
    "aclnnDropoutGenMaskV2 6": "a mask may have room to spare",
    "aclnnNormalFloatFloat 5": "it fills whatever it is given",
}


def signatures():
    """The parameter types of each operator, less what checked mode is told of them."""
    source = "".join(path.read_text() for path in (ROOT / "csrc/sim/ops").rglob("*.cpp"))
    found = {}
    for name, twin, parameters in re.findall(
        r"SIM_(?:OP|FUSED_OP|ATEN_OP|TWINS)\(\s*(\w+),\s*(?:(\w+),\s*)?\((.*?)\)", source, re.S
    ):
        found[name] = [re.sub(r"\w+<(\w+)>", r"\1", parameter.split()[0]) for parameter in parameters.split(",")]
        if twin:
            found[twin] = ["Out", *found[name][1:-1]]
    return found


def make_calls():
    from conformance.checks import ENTRIES, Case, samples

    for op in ENTRIES.values():
        dtype = next((t for t in (torch.float32, torch.int64) if t in op.supported_dtypes("cpu")), None)
        differentiable = op.supports_autograd and dtype == torch.float32
        found = samples(op, dtype, requires_grad=differentiable)
        for sample in found[:: len(found) // 2 + 1]:
            with contextlib.suppress(Exception):  # the conformance sweep judges these
                results = tensors_in(Case(op, sample).run("npu"))
                sum(result.sum() for result in results if result.requires_grad).backward()
    for file in ("test_more_operators.py", "test_fused_values.py", "test_serving_operators.py"):
        for name, test in runpy.run_path(str(ROOT / "test/ops" / file)).items():
            if name.startswith("test_") and not inspect.signature(test).parameters:
                torch.manual_seed(0)
                test()


def describe(memory, kind, value):
    if value is None:
        return None
    if isinstance(value, dict):
        return acl.view(memory, value["sizes"], ELEMENTS, dtype=DTYPES[value["dtype"]])
    if kind in ("Value", "OptionalValue"):
        number = float(value) if isinstance(value, str) else value
        held, dtype = (ctypes.c_double(number), 11) if isinstance(number, float) else (ctypes.c_int64(number), 9)
        return acl.raw("aclCreateScalar", ctypes.byref(held), dtype, returns=c_void_p)
    if kind == "Mask":
        return acl.raw("aclCreateBoolArray", (ctypes.c_bool * len(value))(*value), len(value), returns=c_void_p)
    if kind == "Ints":
        return acl.raw("aclCreateIntArray", value, len(value), returns=c_void_p)
    if isinstance(value, list):
        creator = "aclCreateScalarList" if kind == "Values" else "aclCreateTensorList"
        members = [describe(memory, "Value", member) or 0 for member in value]
        return acl.raw(creator, members, len(members), returns=c_void_p)
    return BY_VALUE.get(kind, int)(float(value) if kind in ("float", "double") else value)


def is_accepted(memory, name, kinds, arguments):
    with contextlib.suppress(acl.Failure):
        return acl.plan(name, *(describe(memory, kind, value) for kind, value in zip(kinds, arguments, strict=True)))


def wrong_forms(kind, output):
    if isinstance(output, list):
        return [[*output[:-1], wrong] for wrong in wrong_forms(kind, output[-1])] if output else []
    if output is None or math.prod(output["sizes"]) == 0:
        return []
    sizes = output["sizes"]
    if kind == "Resizable":
        return [output | {"sizes": [math.prod(sizes) - 1]}]
    longer = [*sizes[:-1], sizes[-1] + 1] if sizes else [2]
    return [output | {"sizes": wrong} for wrong in (longer, [1, 1, *sizes])]


@runs_under(clients=OURS_FIRST, TASK_QUEUE_ENABLE=0, TORCH_NPU_USE_COMPATIBLE_IMPL=1)
@pytest.mark.filterwarnings("ignore")  # OpInfo's samples call much that is deprecated
def test_phase_one_refuses_an_output_of_the_wrong_shape():
    with sim.trace() as trace:
        make_calls()
    latest = {call["call"]: call["args"] for call in trace if call["status"] == 0 and "args" in call}
    memory, tried, accepted = acl.get("aclrtMalloc", 16 * ELEMENTS, 0), [], set()
    for name, kinds in signatures().items():
        arguments = latest.get(name)
        if arguments is None or not is_accepted(memory, name, kinds, arguments):
            continue
        tried.append(name)
        for i, kind in enumerate(kinds):
            for wrong in wrong_forms(kind, arguments[i]) if kind in WRITTEN else []:
                if is_accepted(memory, name, kinds, [*arguments[:i], wrong, *arguments[i + 1 :]]):
                    accepted.add(f"{name} {i + 1}" if i else name)
    # An in-place operator's first argument is an input too, and any shape to which the others broadcast is right.
    accepted = {output for output in accepted if " " in output or "Inplace" not in output}
    assert len(tried) > 300 and accepted <= set(FREE_OUTPUTS)
