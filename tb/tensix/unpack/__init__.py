"""The testbench of `tensix_unpack`."""
