"""Tags, by which the headers tell the host what a call instruction is for, at no cost in cycles.

The assembler lists each tagged instruction's address, with its tag, in a section that is never loaded.
"""

import struct
from enum import IntEnum, auto
from functools import lru_cache

from ...programs.elf import Executable

SECTION = ".dojix.tags"
DETAIL_SHIFT = 8


class Tag(IntEnum):
    """The low byte of a tag. The rest is its detail."""

    TRANSFER = auto()
    """On a NoC call. The detail has `TransferFlag` bits."""
    OPERATION = auto()
    """On a call of the tile engine. The detail is the `SETUP` that it needs on a card."""
    VECTOR = auto()
    """On a call of a vector function. The detail is its `VectorSetup`."""
    ACCESSOR_WORD = auto()
    """On no instruction. In place of an address is the index of a compile-time argument that is read."""


class TransferFlag(IntEnum):
    """The bits of a TRANSFER's detail: what a card would do differently, where this NoC does not."""

    ONE_PACKET = 1
    """The call sends one packet, and does not split a longer transfer."""
    POSTED = 2
    """A write that is never acknowledged, or a flush that covers only those. Blackhole posts no atomic."""
    INTERNAL = 4
    """A flush that a card does not make, or a write whose source is the header's own staging word."""
    OWN_CHANNEL = 8
    """A write or an atomic whose virtual channel is not the default."""
    WITH_STATE = 16
    """A transfer that takes its remote core from a command buffer."""
    LINKED = 32
    """A multicast that keeps its path reserved for the next."""


@lru_cache(maxsize=1024)
def read_tags(executable: Executable) -> dict[Tag, dict[int, int]]:
    """For each tag, the detail of every instruction that has it, by address."""
    tags: dict[Tag, dict[int, int]] = {tag: {} for tag in Tag}
    for address, word in struct.iter_unpack("<II", executable.section(SECTION)):
        tags[Tag(word % (1 << DETAIL_SHIFT))][address] = word >> DETAIL_SHIFT
    return tags
