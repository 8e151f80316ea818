"""Maps a design to standard cells, and measures its area and clock. docs/guides/synthesis.md has the method."""
