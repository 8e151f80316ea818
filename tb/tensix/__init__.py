"""Testbenches of the Tensix blocks."""
