from npu_tools._alias.finder import missing_names

from . import collect_env

__all__ = ["collect_env"]
__getattr__ = missing_names(__name__)
