"""The `tensix_core` block, and the glue between its processors and its units."""
