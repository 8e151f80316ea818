"""Runs TT-Metalium kernels on a grid of Tensix cores in RTL."""
