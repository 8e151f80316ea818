"""The D1 node's blocks."""
