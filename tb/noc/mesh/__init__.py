"""The testbench of `mesh`."""
