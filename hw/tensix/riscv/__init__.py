"""The `tensix_riscv` block: a four-stage RV32IM processor with atomic memory operations."""
