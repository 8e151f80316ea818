"""The testbench of `d1_bridge`."""
