"""Runs a built program on the RTL, and records what each core does."""
