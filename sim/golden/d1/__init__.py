"""Models of the D1's blocks."""
