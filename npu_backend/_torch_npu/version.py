from npu_tools._alias import finder

__version__ = finder.version()
git_version = "Unknown"
