"""The testbench of `tensix_riscv`, the RV32 processor of which a Tensix core has five.

- `bench.py`: loads and runs programs, and models L1 and the call port.
- `checker.py`: lock-step comparison with the reference model, and protocol checks.
- `generator.py`: the constrained-random program generator.
- `regression.py`: the general tests, random programs among them.
- `timing.py`, `traps.py`, `atomics.py`: directed tests of stalls, of traps, and of atomics and the trace.
- `sweeps.py`: sweeps over what random programs seldom reach: high addresses, illegal words and long operands.

`view.py` lists the rows that its waves open on.
"""
