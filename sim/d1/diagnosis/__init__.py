"""Finds a program's mistakes in a run's events, and puts them in words."""
