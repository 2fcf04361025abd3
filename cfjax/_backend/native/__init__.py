"""CPU kernels, written in Python and compiled by Numba.

Each one is the CPU form of an operation that also has a portable form in plain JAX (or runs on
the host whatever the device). Importing Numba is slow, so callers import these modules late.
"""
