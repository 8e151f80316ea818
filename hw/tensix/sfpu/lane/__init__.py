"""One of the 32 lanes of the vector unit."""
