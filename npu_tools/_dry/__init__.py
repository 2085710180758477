"""The Python side of `run --dry`. The simulator's is csrc/sim/observers/dry."""
