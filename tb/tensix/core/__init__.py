"""The testbench of `tensix_core`."""
