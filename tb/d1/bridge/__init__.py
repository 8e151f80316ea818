"""The testbench of `d1_bridge`, which gives a host on AXI4 access to the nodes of a mesh.

- `host.py`: the AXI4 master, a bus functional model built on cocotbext-axi.
- `bursts.py`: a beat-level AXI4 driver, for the bursts that that master does not make.
- `bench.py`: the modelled nodes on the mesh side, random traffic, and the memory scoreboard.
- `driver.py`: calls the C driver, which runs on a model of a RISC-V processor.
- `regression.py`: the general tests.
- `limits.py`: tests with full queues, and of the order of requests.
- `interrupts.py`: tests of its own registers, its interrupt and its driver.

`view.py` lists the rows that its waves open on.
"""
