"""The testbench of `tensix_riscv`."""
