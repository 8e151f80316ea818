"""Models of Tensix's blocks."""
