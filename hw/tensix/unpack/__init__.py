"""The `tensix_unpack` block: from tiles in L1 to Src."""
