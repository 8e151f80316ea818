"""The `d1_bridge` block: an AXI4 slave through which a host reaches every node."""
