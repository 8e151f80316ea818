"""Puts faults, warnings and deadlocks in words."""
