"""The matrix engine as a peripheral: AXI4-Lite registers, an AXI4 master and an interrupt."""
