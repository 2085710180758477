"""Registers the device with Dynamo and Inductor, and has the classes that Inductor asks for."""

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
