"""Compiles Ascend C for the simulator, and launches it."""
