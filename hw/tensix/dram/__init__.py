"""The `tensix_dram` block: a DRAM bank's place on the tori."""
