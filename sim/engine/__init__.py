"""Simulates emitted Verilog: `native` runs many compiled nodes, and `streamline` makes each faster."""
