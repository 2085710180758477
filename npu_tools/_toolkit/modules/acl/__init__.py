"""The toolkit's Python binding of its runtime, as far as Ray, MindSpeed and vllm-ascend use it."""

from npu_tools._simulator import bindings

from . import rt

__all__ = ["get_soc_name", "rt"]


def get_soc_name() -> str:
    return bindings.library().aclrtGetSocName().decode()


def __getattr__(name: str) -> object:
    raise AttributeError(f"acl.{name} is not simulated")
