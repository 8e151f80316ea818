"""The testbench of `router`."""
