"""The testbench of `matmul`."""
