"""Compiles kernels with numba, and gives them vectors to compute with."""
