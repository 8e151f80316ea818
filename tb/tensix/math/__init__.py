"""The testbench of `tensix_math`."""
