"""Number formats, their converters and the matrix engine."""
