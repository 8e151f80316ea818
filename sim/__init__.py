"""The golden model, and whatever runs RTL."""
