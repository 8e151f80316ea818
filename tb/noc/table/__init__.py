"""The testbench of `table_router`."""
