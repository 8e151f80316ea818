"""Builds a design for cocotb, and runs a testbench on it."""
