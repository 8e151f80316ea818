"""The testbench of `circular_buffer`, which keeps the page queues between a Tensix core's kernels.

- `bench.py`: the drivers, and a cycle-accurate comparison with the reference model.
- `traffic.py`: constrained-random generators, and the tests that run them.
- `calls.py`, `faults.py`: directed tests of each call and each fault.
- `edges.py`: boundary tests of the address comparators.
- `regression.py`: the showcase test.

`view.py` lists the rows that its waves open on.
"""
