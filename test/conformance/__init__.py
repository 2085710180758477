"""Compares the npu device with the CPU on the samples of PyTorch's OpInfo database, under either client."""
