"""The testbench kit."""
