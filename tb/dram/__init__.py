"""What the testbenches of both chips' DRAM ports share: `axi.py`, an AXI4 memory and a protocol checker."""
