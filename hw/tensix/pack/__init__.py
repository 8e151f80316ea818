"""The `tensix_pack` block: from Dst to tiles in L1."""
