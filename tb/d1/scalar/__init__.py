"""The testbench of `d1_scalar`, the D1's multithreaded RV64 core.

A test runs either on the "block", which is the core with its SRAM, or on the "core" alone with a memory
model. The environment:

- `bench.py`: loads and runs programs, and checks the final state.
- `tracer.py`, `checker.py`: the trace monitor, and lock-step comparison with the reference model.
- `bus_models.py`: bus functional models of the memory, the host and the coprocessor.
- `generator.py`, `snippets.py`: the constrained-random program generator.
- `wires.py`: drives and checks groups of pins.

The tests:

- `regression.py`: random programs. `soak.py` runs many more on the native engine.
- `faults.py`, `random_faults.py`, `guard.py`: precise faults and memory protection.
- `threads.py`, `coprocessor.py`: thread control, and dispatch to the coprocessor.
- `timing.py`, `units.py`: stall costs, and unit tests of the predictor and the scheduler.
- `glue/`, `parts/`: the logic between the units, and the other units alone, against cycle-exact models.

`view.py` lists the rows that its waves open on.
"""
