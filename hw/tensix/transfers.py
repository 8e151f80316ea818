"""What the NoC tells the circular buffers about its transfers, so that they can report a misuse."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from ..common.interface import Interface
from .faults import CLIENT_BITS
from .torus.packet import L1_ADDRESS_BITS


class TransfersInterface(Interface, Protocol):
    """The NoC's reads and writes that use the local L1. The NoC drives it from registers."""

    issued: stream.Interface
    """Of `issued_signature`: a beat for each read or write, no later than the response to its command."""
    busy: Signal
    """A bit for each tag. It is high from the cycle of `issued` until all of a read's data has committed, or
    all of a write's has been read out of L1. It is low by the time that a barrier which covers it returns."""


def issued_signature(tags: int) -> stream.Signature:
    """A transfer uses the bytes of L1 from `start` up to but not including `end`."""
    layout = data.StructLayout(
        {
            "tag": range(max(tags, 2)),
            "client": CLIENT_BITS,
            "fills": 1,  # Set for a read, which stores those bytes, and clear for a write, which sends them.
            "start": L1_ADDRESS_BITS,
            "end": L1_ADDRESS_BITS,
        }
    )
    return stream.Signature(layout, always_ready=True)


def transfers_signature(tags: int) -> wiring.Signature:
    """A `TransfersInterface`, as the NoC sees it."""
    return wiring.Signature({"issued": Out(issued_signature(tags)), "busy": Out(tags)})
