"""Testbenches of the D1's blocks, in folders that mirror `hw/d1`.

- `scalar/`, `vector/`: the multithreaded RISC-V core, and the vector pipeline.
- `bridge/`: the host bridge, from AXI4 to the mesh.
- `dram/`: a DRAM port, from the mesh to AXI4.
- `node/`: a whole node. It reuses the checkers and drivers of the cores and the bridge.
- `die/`: a small die of nodes.
- `assembler.py`: the assembler for test programs.
- `model_nodes.py`: a bus functional model of the other nodes of a mesh.
- `view.py`: rows of waves that several blocks' views share.
"""
