"""Testbenches of the Tensix blocks, in folders that mirror `hw/tensix`.

- `riscv/`, `circular_buffer/`: a RISC-V processor, and the circular buffers.
- `noc/`, `dram/`, `torus/`: a node's network interface, a DRAM endpoint, and the routers in both.
- `unpack/`, `math/`, `pack/`: the three stages of the tile engine.
- `core/`, `grid/`: a whole core, and a grid of cores with DRAM.
- `tile_bench.py`, `tile_data.py`: the models and stimulus that the tile engine's testbenches share.
- `view.py`: rows of waves that several blocks' views share.
"""
