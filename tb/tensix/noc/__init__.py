"""The testbench of `tensix_noc`."""
