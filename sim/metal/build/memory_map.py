"""What the low part of every core's L1 holds. Processor n boots from the word at 4n."""

from ....hw.config import LINE_BYTES
from ....hw.tensix.isa import Processor
from ....hw.tensix.noc_ports import CHUNK_BYTES

L1_ALIGNMENT = CHUNK_BYTES
DRAM_ALIGNMENT = LINE_BYTES
"""A page of a tensor takes up a multiple of these."""

PLACE_BASE = 0x40
"""Six bytes: the core's NoC x twice, its NoC y twice, and its logical x and y."""

SCRATCH_BASE = 0x80
"""A line for each data mover, from which it sends inline writes."""

SEMAPHORE_BASE = 0x100
SEMAPHORES = 16

ZEROS_BASE = 0x200
ZEROS_SIZE = 0x200

MAILBOXES = 0x400
"""Through which the processors pass words to each other. They start as zeros.

The tile engine's semaphores follow them.
"""

ARGUMENTS_BASE = 0x600
ARGUMENTS_SIZE = 0x1100
"""Each of a core's three kernels has a line for its `Launch`, its own arguments, and the common ones."""
MAX_RUNTIME_ARGS = 1024
"""Of one kernel on one core, the common ones included."""

CODE_BASE = 0x4000
CODE_STEP = 0x2000
"""Processor n's code starts n steps above the base, or after the code before it if that is longer."""

USER_BASE = 0x1C000
"""The first byte that is free for circular buffers and tensors."""

SMALLEST_STACK = 512
"""What a kernel's variables must leave of its private RAM."""


def semaphore_address(id: int) -> int:
    return SEMAPHORE_BASE + L1_ALIGNMENT * id


def arguments_address(processor: Processor) -> int:
    """The three processors of a compute kernel share theirs."""
    return ARGUMENTS_BASE + ARGUMENTS_SIZE * min(processor, Processor.UNPACK)
