"""The base of the types that describe ports with several members."""

from typing import Protocol

from amaranth.lib import wiring


class Interface(Protocol):
    """What a `wiring.Signature` creates. A subclass beside the signature names and explains its members.

    These classes only serve readers and the type checker: Amaranth builds the objects from the signature.
    """

    @property
    def signature(self) -> wiring.Signature: ...
