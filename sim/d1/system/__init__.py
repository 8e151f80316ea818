"""Whole dies, and systems of them."""
