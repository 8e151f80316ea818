"""The testbench of `convert`, which converts between FP32 and the narrow floating-point formats.

- `driver.py`: the driver and scoreboard.
- `stimulus.py`: corner-case and random operands.
- `regression.py`: the tests. The longest sweeps are in `tb/numeric/convert_soak.py`.

`view.py` lists the rows that its waves open on.
"""
