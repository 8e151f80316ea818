"""The testbench of `d1_scalar`."""
