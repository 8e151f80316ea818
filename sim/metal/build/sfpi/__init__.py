"""Turns what <sfpi.h> leaves in Clang's LLVM IR into instructions for the vector unit.

Clang inlines, unrolls and folds. Each SFPI operation reaches the IR as a placeholder: an `asm` statement
whose result stands for a vector. `lowering.py` lists the passes that take it from there.
"""
