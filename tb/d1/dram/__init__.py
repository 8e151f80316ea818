"""The testbench of `d1_dram`, the port that serves a mesh's transfers from a memory on AXI4.

- `bench.py`: the link drivers and the scoreboard.
- `regression.py`: the tests of the whole port.
- `units.py`: the parts of its control alone, to the cycle.
- `wiring.py`: the pins of its router.

`view.py` lists the rows that its waves open on.
"""
