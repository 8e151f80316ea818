"""The testbench of `convert`."""
