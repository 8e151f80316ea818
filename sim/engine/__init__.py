"""Emits Verilog, fetches the tools, and builds and measures what was emitted."""
