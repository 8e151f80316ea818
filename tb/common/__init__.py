"""Testbenches of the common blocks."""
