"""The `sram` block: a banked, multi-port scratchpad with atomics and ECC."""
