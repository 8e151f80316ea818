"""The testbench of `d1_node`: a whole node, which runs programs among modelled neighbours.

The environment:

- `top.py`: the RTL top level, a node joined to a host bridge.
- `bench.py`: loads and runs programs, and checks the final state.
- `checker.py`: lock-step comparison with the scalar, vector and network reference models.
- `events.py`: the scoreboard for the event ports.
- `code.py`, `generator.py`: the assembler, and the constrained-random generator.

The tests:

- `regression.py`: the general tests, random programs among them.
- `transfers.py`, `semaphores.py`: DMA transfers and semaphores.
- `order.py`, `overlap.py`: memory ordering among scalar, vector and DMA accesses.
- `faults.py`, `guard.py`: faults and memory protection.
- `untraced.py`: a node that has no trace ports.
- `interrupts.py`: the host's C driver, and its interrupt.
- `units/`: each of its parts alone.
- `wiring.py`: the node with all of its parts stubbed out.

`view.py` lists the rows that its waves open on.
"""
