"""Compares the alias with Huawei's torch_npu on a 910B: see `make differential`."""
