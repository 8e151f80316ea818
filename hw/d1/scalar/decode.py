"""Decode: one half of it, which serves one thread a cycle."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...riscv.decoder import Decoder
from ...riscv.isa import INSTRUCTION_BYTES
from .fetch import offer_layout
from .pipeline import ENTRY
from .ports import XLEN


class DecodeGroup(wiring.Component):
    """Decodes up to `width` instructions of one of its threads, in rotation among those with `room`.

    `takes` tells each thread how many of `entries` are its own. `custom` allows a thread custom opcodes.
    """

    offers: Any
    room: Any
    custom: Signal
    takes: Any
    entries: Any

    def __init__(self, *, threads: int, width: int) -> None:
        count = range(width + 1)
        super().__init__(
            {
                "offers": In(offer_layout(width)).array(threads),
                "room": In(count).array(threads),
                "custom": In(threads),
                "takes": Out(count).array(threads),
                "entries": Out(ENTRY).array(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.chooser = chooser = RoundRobin(len(self.offers))
        threads = list(zip(self.offers, self.room, self.takes, chooser.grant, strict=True))
        m.d.comb += chooser.requests.eq(Cat(offer.count.any() & room.any() for offer, room, _, _ in threads))
        for offer, room, take, chosen in threads:
            m.d.comb += take.eq(Mux(chosen, Mux(offer.count < room, offer.count, room), 0))

        offer = Signal.like(self.offers[0], name="offer")
        m.d.comb += offer.eq(Array(self.offers)[chooser.winner])
        for number, entry in enumerate(self.entries):
            decoder = Decoder(xlen=XLEN)
            m.submodules[f"decoder_{number}"] = shared(decoder)
            m.d.comb += [
                decoder.instruction.eq(offer.words[number]),
                decoder.custom.eq((self.custom & chooser.grant).any()),
                entry.instruction.eq(offer.words[number]),
                entry.constant.eq(decoder.constant),
                entry.control.eq(decoder.control),
                entry.pc.eq(offer.pc + INSTRUCTION_BYTES * number),
                entry.taken.eq(offer.taken & (offer.count == number + 1)),
                entry.target.eq(offer.target),
            ]
        return m
