"""The testbench of `tensix_dram`."""
