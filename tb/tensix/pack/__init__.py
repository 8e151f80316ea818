"""The testbench of `tensix_pack`."""
