"""The Tensix core's blocks."""
