"""The testbench of `tensix_noc`: a Tensix node's L1, with its interfaces and routers on the two NoCs.

The environment:

- `driver.py`: the drivers and scoreboards.
- `torus.py`: an RTL top level with several nodes.
- `neighbour.py`: a scripted bus functional model of a second node.
- `programs.py`: the constrained-random generator.

The tests:

- `regression.py`: the general tests, random programs among them.
- `faults.py`, `timing.py`, `waits.py`: faults, order and throughput, and barriers and semaphores.
- `pipeline.py`: integration with circular buffers and DRAM, on the top level in `pipeline_top.py`.
- `l1_ports.py`: the core's ports of L1.
- `glue.py`, `arbitration.py`: the logic between the parts, with the parts stubbed out.
- `units/`: a NoC interface and a client unit by themselves.

`view.py` lists the rows that its waves open on.
"""
