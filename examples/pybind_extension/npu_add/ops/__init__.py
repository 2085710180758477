from npu_add._C import add

__all__ = ["add"]
