from npu_backend.cpp_extension import NpuExtension
from npu_tools._alias.finder import missing_names

__all__ = ["NpuExtension"]
__getattr__ = missing_names(__name__)
