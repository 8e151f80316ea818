"""Testbenches of the blocks in `hw/common`, which both chips use. `sram/` tests the banked SRAM."""
