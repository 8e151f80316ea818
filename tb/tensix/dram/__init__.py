"""The testbench of `tensix_dram`, the endpoint that serves NoC requests from a memory on AXI4.

- `bench.py`: the link drivers and scoreboards.
- `regression.py`: the tests.

`view.py` lists the rows that its waves open on.
"""
