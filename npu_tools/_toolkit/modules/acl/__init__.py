"""The toolkit's Python binding of its runtime, as far as vllm-ascend uses it here."""

from . import rt

__all__ = ["rt"]


def __getattr__(name: str) -> object:
    raise AttributeError(f"acl.{name} is not simulated")
