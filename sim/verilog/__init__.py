"""Emits Amaranth as readable Verilog, and exports it to a user's folder."""
