"""Runs Yosys on emitted Verilog: area and logic depth, FPGA timing, and mutants."""
