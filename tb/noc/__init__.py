"""Testbenches of the network."""
