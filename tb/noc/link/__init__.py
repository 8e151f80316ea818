"""The testbench of `link_bridge`."""
