"""The testbench of `d1_die`."""
