"""Which modules synthesis leaves to a memory compiler."""

from ..verilog.emit import Module

FEWEST_ROWS = 64
"""A memory compiler offers nothing smaller, so a RAM with fewer rows is built of flip-flops."""


def is_black_box(module: Module) -> bool:
    """A `Macro` is a plain one- or two-port RAM with a registered read, so only its size matters."""
    return bool(module.memories) and all(rows >= FEWEST_ROWS for rows, _ in module.memories.values())


def memory_bits(module: Module) -> int:
    """The bits of a black box. Any other module has none."""
    return sum(rows * width for rows, width in module.memories.values()) if is_black_box(module) else 0
