"""The testbench of `d1_node`."""
