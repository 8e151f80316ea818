"""The `tensix_noc` block: a node's two network interfaces and its L1."""
