from npu_tools import _alias

__version__ = _alias.version()
git_version = "Unknown"
