"""The testbench of `matmul_axi`, the matrix engine as a peripheral.

The environment:

- `host.py`: the AXI4-Lite master, which reaches registers by name.
- `jobs.py`: constrained-random jobs.
- `bench.py`: the memory, and the scoreboard of all that a job reads and writes.

The tests:

- `regression.py`: jobs that succeed.
- `faults.py`: refused jobs, bus errors, aborts and resets.
- `software.py`: the registers, the interrupt and the C driver.
- `units.py`: the loop nest alone, at sizes that take too long to multiply.

`view.py` lists the rows that its waves open on.
"""
