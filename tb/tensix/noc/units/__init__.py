"""Unit tests of a NoC interface and a client unit, with every field at its full width.

A small torus with a small L1 cannot set the high bits of a coordinate, an address, a length or a count.
"""
