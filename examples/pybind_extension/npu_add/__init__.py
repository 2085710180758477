import npu_backend  # noqa: F401  (loads the library that the extension links)
from npu_add import ops

__all__ = ["ops"]
