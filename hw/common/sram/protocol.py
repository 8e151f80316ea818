"""What a client of the SRAM sends and receives."""

from typing import Protocol

from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import SramPort
from ..interface import Interface

ADDRESS_BITS = 32
WORD_BYTES = 8
"""The width of a narrow port, of the largest atomic, and of the unit that ECC protects."""
WORD_BITS = 8 * WORD_BYTES


class Op(enum.Enum, shape=4):
    """A request's operation. All but the first two are atomic read-modify-writes, giving the old value."""

    READ = 0
    WRITE = 1
    SWAP = 2
    COMPARE_SWAP = 3
    ADD = 4
    AND = 5
    OR = 6
    XOR = 7
    MIN = 8
    MAX = 9
    MIN_UNSIGNED = 10
    MAX_UNSIGNED = 11


def legal_ops(port: SramPort) -> list[Op]:
    """Any other gets `ILLEGAL_OP` on that port."""
    plain = {Op.READ: port.reads, Op.WRITE: port.writes}
    return [op for op in Op if plain.get(op, port.has_atomics)]


class AtomicSize(enum.Enum, shape=1):
    """The width of the value that an atomic works on."""

    BITS_32 = 0
    BITS_64 = 1


class Fault(enum.Enum, shape=3):
    """Why a request changed nothing. If several apply, the lowest is given."""

    NONE = 0
    ILLEGAL_OP = 1
    OUT_OF_RANGE = 2
    MISALIGNED = 3
    UNCORRECTABLE = 4


def request_layout(width: int) -> data.StructLayout:
    """A request on a port of `width` bytes."""
    return data.StructLayout(
        {
            "op": Op,
            "address": ADDRESS_BITS,  # In bytes: a multiple of `width`, or for an atomic of its size.
            "mask": width,  # A write's byte enables.
            "data": 8 * width,  # A write's data. An atomic's operand is in the low bits.
            "atomic_size": AtomicSize,
            "compare": WORD_BITS,  # `COMPARE_SWAP` stores only if memory equals this.
        }
    )


def response_layout(width: int) -> data.StructLayout:
    """The one response that every request gets."""
    return data.StructLayout(
        {
            "data": 8 * width,  # A read's data, or an atomic's old value, zero-extended. Zero for a write.
            "fault": Fault,
            "corrected": 1,  # ECC corrected a word that the request needed.
        }
    )


class SramInterface(Interface, Protocol):
    """A port of the SRAM."""

    request: stream.Interface
    """Of `request_layout`, from the client."""
    response: stream.Interface
    """Of `response_layout`: one for each request, in order."""


def port_signature(width: int) -> wiring.Signature:
    """A port of `width` bytes, as its client sees it."""
    return wiring.Signature(
        {
            "request": Out(stream.Signature(request_layout(width))),
            "response": In(stream.Signature(response_layout(width))),
        }
    )
