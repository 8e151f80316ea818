"""The testbench of `tensix_math`, the tile engine's matrix and vector stage.

- `bench.py`: the drivers and the scoreboard.
- `operands.py`, `programs.py`: the constrained-random generators, of numbers and of calls.
- `regression.py`, `corners.py`, `hazards.py`, `timing.py`: the tests of the protocol, of the arithmetic, of
  dependent instructions and of timing.

"Src" is an input tile register, A or B. "Dst" holds the results, in two halves: the math side fills one while
the drain side sends the other to the packer. The vector unit only moves words here, as `tensix_sfpu` has a
testbench for its arithmetic.

`view.py` lists the rows that its waves open on.
"""
