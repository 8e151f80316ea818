"""The `tensix_grid` block: cores and DRAM banks on the two tori."""
