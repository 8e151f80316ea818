"""The testbench of `tensix_pack`, the packer, which converts tiles to a storage format and writes L1.

- `bench.py`: the drivers and the scoreboard, around the L1 model in `tb/tensix/tile_bench.py`.
- `operands.py`: words for each format, and tiles that are hard to add them to.
- `regression.py`: the tests of packing.
- `accumulation.py`: the tests of adding to L1.

`view.py` lists the rows that its waves open on.
"""
