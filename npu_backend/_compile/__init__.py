"""torch.compile. Inductor imports this when it first looks for `torch.npu.Scheduling` and its kin.

There is no device compiler to generate kernels for, so Inductor is told to keep each op as a call of ATen, which is an
aclnn call. It still traces, partitions, rewrites the graph and plans memory.
"""

from torch._dynamo.device_interface import register_interface_for_device
from torch._inductor.codegen.common import register_device_op_overrides

from npu_backend._compile import lowering
from npu_backend._compile.codegen import OpOverrides, OtherWrapper, PythonWrapperCodegen, Scheduling
from npu_backend._compile.interface import Interface

__all__ = ["CppWrapperCodegen", "PythonWrapperCodegen", "Scheduling", "WrapperFxCodegen"]

CppWrapperCodegen = WrapperFxCodegen = OtherWrapper

register_interface_for_device("npu", Interface)
register_device_op_overrides("npu", OpOverrides())
lowering.register()
