"""The `d1_dram` block: a DRAM port at the east edge of a mesh."""
