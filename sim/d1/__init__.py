"""Runs programs on the D1's RTL."""
