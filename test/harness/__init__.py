"""Runs tests, functions and programs in other processes. CONTRIBUTING.md says which way to choose."""
