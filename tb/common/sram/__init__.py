"""The testbench of `sram`."""
