"""Prints, as JSON, the names, signatures and schemas of whatever `import torch_npu` gives.

Run under the real package, its "names" are the content of npu_tools/_alias/torch_npu_names.json.
"""

import importlib
import inspect
import json
import operator
import pkgutil

import torch
import torch_npu

MODULES = ["", ".npu", ".optim", ".testing", ".testing.common_utils", ".testing.testcase", ".utils"]
MODULES += [".utils.collect_env", ".utils.cpp_extension", ".contrib", ".distributed", ".npu.utils", ".profiler"]
MODULES += [".testing.common_distributed", ".testing.decorator"]
# They are imported by these names, and live in torch_npu.dynamo.
COMPILERS = ["npugraph_ex", "npugraph_ex.inference", "npugraph_ex.scope"]
COMPILERS += ["torchair", "torchair.ge", "torchair.inference", "torchair.scope"]
CALLABLES = """npu.set_compile_mode npu.is_jit_compile_false npu.amp.autocast optim.NpuFusedAdamW
testing.testcase.run_tests testing.testcase.TestCase.assertRtolEqual testing.common_utils.create_common_tensor
testing.common_utils.get_npu_device testing.common_utils.set_npu_device testing.common_utils.SupportedDevices
utils.collect_env.get_cann_version utils.cpp_extension.NpuExtension npu.set_option npu._lazy_call
npu.utils.get_cann_version npu.utils._is_gte_cann_version npu.utils.npu_check_overflow distributed.is_hccl_available
profiler.profile profiler.schedule profiler.tensorboard_trace_handler profiler._ExperimentalConfig
testing.decorator.Dtypes testing.decorator.Formats testing.decorator.instantiate_tests
testing.common_distributed.init_pg testing.common_distributed.with_comms
testing.common_distributed.skipIfUnsupportMultiNPU"""


def public_names(module):
    def is_own(value):
        origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or "torch_npu"
        return origin.startswith(("torch_npu", "torch._ops", *COMPILERS)) and value is not torch_npu

    names = {name for name, value in vars(module).items() if is_own(value)}
    names |= {found.name for found in pkgutil.iter_modules(getattr(module, "__path__", []))}
    return " ".join(sorted(name for name in names if name[0] != "_" or name.startswith("_npu_") or name == "_C"))


def signature(path):
    target = torch_npu
    for name in path.split("."):
        target = getattr(target, name)
    return [[p.name, p.kind.name, repr(p.default)] for p in inspect.signature(target).parameters.values()]


modules = {"torch_npu" + suffix: importlib.import_module("torch_npu" + suffix) for suffix in MODULES}
names = {name: public_names(module) for name, module in modules.items()}
schemas = [str(schema) for schema in torch._C._jit_get_all_schemas() if schema.name.startswith("npu::")]
for name in COMPILERS:
    importlib.import_module(name)
    names[f"torch_npu.dynamo.{name}"] = public_names(operator.attrgetter(name)(torch_npu.dynamo))
surface = {
    "names": names,
    "signatures": {path: signature(path) for path in CALLABLES.split()},
    "schemas": schemas,
}
print(json.dumps(surface))
