"""The decode stage. It has two halves, and each serves one thread a cycle."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...riscv.decoder import Decoder
from ...riscv.isa import INSTRUCTION_BYTES
from .fetch import bundle_layout
from .pipeline import DECODED
from .ports import XLEN


class DecodeGroup(wiring.Component):
    """Decodes up to `width` instructions of one thread, between its fetch buffer and its issue queue.

    The thread is chosen round robin, among those with both instructions and free entries. Combinational.
    """

    bundles: list[data.View]
    """For each thread, its next instructions, as a `bundle_layout`."""
    free_entries: list[Signal]
    """For each thread, how many instructions its issue queue can take."""
    custom_enable: Signal
    """A bit for each thread that may use the custom opcodes. For the others they are illegal."""
    consumed: list[Signal]
    """For each thread, how many of `decoded` are its own. At most one count is not 0."""
    decoded: list[data.View]
    """`DECODED` instructions, in program order."""

    def __init__(self, *, threads: int, width: int) -> None:
        count = range(width + 1)
        super().__init__(
            {
                "bundles": In(bundle_layout(width)).array(threads),
                "free_entries": In(count).array(threads),
                "custom_enable": In(threads),
                "consumed": Out(count).array(threads),
                "decoded": Out(DECODED).array(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(len(self.bundles))
        requests = []
        for thread, (offered, free) in enumerate(zip(self.bundles, self.free_entries, strict=True)):
            requests.append(offered.count.any() & free.any())
            fitting = Mux(offered.count < free, offered.count, free)
            m.d.comb += self.consumed[thread].eq(Mux(arbiter.grant[thread], fitting, 0))
        m.d.comb += arbiter.requests.eq(Cat(requests))

        bundle = Signal.like(self.bundles[0], name="bundle")
        m.d.comb += bundle.eq(Array(self.bundles)[arbiter.winner])
        for number, decoded in enumerate(self.decoded):
            decoder = Decoder(xlen=XLEN)
            m.submodules[f"decoder_{number}"] = shared(decoder)
            m.d.comb += [
                decoder.instruction.eq(bundle.words[number]),
                decoder.custom.eq((self.custom_enable & arbiter.grant).any()),
                decoded.instruction.eq(bundle.words[number]),
                decoded.constant.eq(decoder.constant),
                decoded.control.eq(decoder.control),
                decoded.pc.eq(bundle.pc + INSTRUCTION_BYTES * number),
                # A predicted jump ends its bundle, so only the last instruction can be one.
                decoded.taken.eq(bundle.taken & (bundle.count == number + 1)),
                decoded.target.eq(bundle.target),
            ]
        return m
