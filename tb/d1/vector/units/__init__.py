"""Unit tests of the parts of `d1_vector`, with values and timings that no program brings to them.

The environment:

- `decoded.py`, `scheduler_model.py`: reference models of the instruction decoder and of the scheduler.
- `offered.py`: issues instructions to one unit, and plays the register file.
- `access_bench.py`: plays the SRAM and the guard for a load or store unit.
- `operands.py`: operands for every shift and rounding decision.

The tests:

- `front_end.py`: the instruction decoder and the scheduler.
- `registers.py`: the banked register file.
- `simd.py`, `lanes.py`: the SIMD unit, and its FP32 lanes one by one.
- `accesses.py`, `codecs.py`: the load and store units, and their format converters.
- `matrix.py`, `parts.py`: the matrix unit, its engine, and the SRAM.
- `results.py`, `glue.py`: the way back for results, and the logic between the parts.
"""
