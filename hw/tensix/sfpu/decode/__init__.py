"""Turns a step's instructions into the lanes' controls."""
