"""Stimulus that the testbenches of both RISC-V cores share: the D1's RV64 core and Tensix's RV32 one.

- `assembler.py`: a small assembler, for directed and random programs.
- `snippets.py`: the constrained-random generator's straight-line code and choice of operands.
- `generator.py`: its branches, loops and calls. Each core's testbench subclasses it.
- `view.py`: rows of waves that several blocks' views share.
"""
