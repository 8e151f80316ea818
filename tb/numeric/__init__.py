"""Testbenches of the numeric blocks."""
