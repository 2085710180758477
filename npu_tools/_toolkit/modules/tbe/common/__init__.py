from . import platform

__all__ = ["platform"]
