"""What the testbenches of both scalar cores share: an assembler, and random programs."""
