from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)
