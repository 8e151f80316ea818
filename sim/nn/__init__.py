"""Compiles a neural network for a chip, and runs it from DRAM to DRAM."""

from . import extra as extra
