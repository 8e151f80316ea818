"""The testbench of `d1_dram`, the port that serves a mesh's transfers from a memory on AXI4.

- `bench.py`: the link drivers and the scoreboard.
- `regression.py`: the tests of the whole port.
- `units.py`: each of its parts alone, to the cycle.

`view.py` lists the rows that its waves open on.
"""
