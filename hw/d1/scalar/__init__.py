"""The `d1_scalar` block: a four-wide, in-order RV64 core with simultaneous multithreading."""
