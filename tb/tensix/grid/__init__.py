"""The testbench of `tensix_grid`: Tensix cores and DRAM endpoints, joined by the two NoCs.

- `bench.py`: the environment, built from parts of the `tensix_core` and `tensix_dram` testbenches.
- `regression.py`: the tests.
- `wiring.py`: the tests of its own logic, with the cores, banks and routers stubbed out.

`view.py` lists the rows that its waves open on.
"""
