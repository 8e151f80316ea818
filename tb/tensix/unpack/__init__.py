"""The testbench of `tensix_unpack`, the unpacker, which reads tiles from L1 and expands their format.

- `bench.py`: the driver and the scoreboard, around the L1 model in `tb/tensix/tile_bench.py`.
- `regression.py`: the tests.

`view.py` lists the rows that its waves open on.
"""
