"""The testbench of `circular_buffer`."""
