"""Runs a program on nodes in the native engine, and records how the run went."""
