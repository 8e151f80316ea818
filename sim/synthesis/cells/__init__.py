"""Maps a design to standard cells, for its area and clock. docs/guides/synthesis.md has the method."""
