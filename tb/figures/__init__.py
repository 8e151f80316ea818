"""The measured figures: the one file that keeps them, and the tables of the docs that are made from it."""
