"""What answers `import torch_npu` under this backend. The stand-in itself is npu_backend/_torch_npu."""
