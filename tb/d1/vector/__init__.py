"""The testbench of `d1_vector`, the D1's vector pipeline with its matrix engine and SRAM.

The environment:

- `bench.py`: loads memory, runs programs, and checks the final state.
- `dispatcher.py`: a bus functional model of the scalar core, which sends the instructions.
- `checker.py`: the scoreboard, which compares each register write and store with the reference model.
- `generator.py`, `data.py`: the constrained-random generator, and its operand data.
- `ops.py`: instruction builders, and the functional coverage bins.

The tests:

- `regression.py`: random programs.
- `corners.py`, `faults.py`: floating-point flags, host atomics, and faults.
- `order.py`, `state.py`, `timing.py`: memory ordering, per-thread state, and cycle counts.
- `units/`: the pipeline's parts, each on its own.

`view.py` lists the rows that its waves open on.
"""
