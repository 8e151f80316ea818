"""The testbench of `router`, the mesh's five-port router with XY routing and multicast.

- `bench.py`: link drivers and scoreboards on all five ports. Every test builds on it.
- `departures.py`: predicts the result of arbitration, cycle by cycle.
- `audit.py`: checks the credits, counters and `idle` against a record of the traffic.
- `regression.py`: the general tests, random traffic among them.
- `arbitration.py`, `faults.py`, `timing.py`: directed tests.

`view.py` lists the rows that its waves open on.
"""
