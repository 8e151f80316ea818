"""Testbenches of the D1's blocks."""
