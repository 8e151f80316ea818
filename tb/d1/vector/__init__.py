"""The testbench of `d1_vector`."""
