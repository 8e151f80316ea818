"""The testbench of `tensix_grid`."""
