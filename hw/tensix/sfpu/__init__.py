"""The `tensix_sfpu` block: the vector unit, after Blackhole's SFPU."""
