"""The testbench of `tensix_pack`, the packer, which converts tiles to a storage format and writes L1.

- `bench.py`: the drivers and the scoreboard, around the L1 model in `tb/tensix/tile_bench.py`.
- `regression.py`: the tests.

`view.py` lists the rows that its waves open on.
"""
