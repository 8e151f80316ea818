"""Compiles a program's kernels, and lays out each core's L1."""
