"""Compiles RISC-V programs, and reads their ELF files and debugging information."""
