"""The testbench of `tensix_core`: a whole core, whose five RISC-V processors run assembled programs.

- `top.py`: the RTL top level, a core with its links looped back.
- `bench.py`: loads and runs programs on the RTL and on the reference model.
- `checker.py`: the scoreboard for one core.
- `host.py`: the driver for the host port.
- `code.py`: assembly macros for the core's calls.
- `programs.py`, `generator.py`: a directed tile pipeline, and constrained-random programs.
- `regression.py`, `faults.py`: the tests.

With the blocks in it stubbed out, by `shell.py`:

- `wiring.py`: tests of its plain wires, and of its sharing of L1.
- `glue.py`: tests of its calls and incidents, with `callers.py` to play each side.

The `tensix_grid` testbench reuses the scoreboard, the driver and the programs.

`view.py` lists the rows that its waves open on.
"""
