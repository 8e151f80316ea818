"""The testbench of `matmul`, the matrix engine.

- `driver.py`: the driver and scoreboard.
- `programs.py`: command sequences, for whole matrix products and at random.
- `data.py`: corner-case operands.
- `regression.py`: the tests.

`view.py` lists the rows that its waves open on.
"""
