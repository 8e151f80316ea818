"""The testbench of `tensix_sfpu`, the vector unit.

- `words.py`: an assembler for its instructions.
- `operands.py`: the words that the tests put in Dst.
- `programs.py`: random instructions and load macros.
- `bench.py`: Dst, the drivers, and the checks against the model.
- `regression.py`: the tests of each instruction.
- `scheduling.py`: those of interlocks, load macros, threads and resets.
- `timing.py`: the tests of cycles.

`view.py` lists the rows that its waves open on.
"""
