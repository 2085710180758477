"""Turns the operator table, csrc/ops/kernels/*.yaml, into C++. docs/operators.md describes the rows."""
