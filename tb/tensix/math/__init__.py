"""The testbench of `tensix_math`, the tile engine's matrix and vector stage.

- `bench.py`: the drivers and the scoreboard.
- `programs.py`: the constrained-random generator.
- `regression.py`, `corners.py`, `timing.py`: the tests of results, of rare operands and of timing.

"Src" is an input tile register, A or B. "Dst" holds the results, in two halves: the math side fills one while
the drain side sends the other to the packer.

`view.py` lists the rows that its waves open on.
"""
