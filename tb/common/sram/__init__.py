"""The testbench of `sram`, the banked, multi-port SRAM with atomics and optional ECC.

- `clients.py`: a driver, monitors and a scoreboard on every port. Every test builds on it.
- `regression.py`: tests of data, ordering and atomics.
- `faults.py`: tests of illegal requests, and ECC error injection.
- `timing.py`: tests of latency, throughput and fairness.

`view.py` lists the rows that its waves open on.
"""
