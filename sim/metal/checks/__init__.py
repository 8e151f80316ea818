"""Finds, in a run's events, the mistakes that the hardware cannot see in one cycle."""
