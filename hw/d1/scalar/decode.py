"""The decode stage. It has two halves, and each serves one thread a cycle."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import rotate
from ...common.shared import shared
from ...riscv.decoder import Decoder
from ...riscv.isa import INSTRUCTION_BYTES, Memory, Opcode, Unit
from .fetch import bundle_layout
from .pipeline import QUEUED
from .ports import PC_BITS, XLEN, Csr

_RELEASE_BIT = 0
"""Where an atomic's `rl` bit is in `funct7`."""


class DecodeGroup(wiring.Component):
    """Decodes up to `width` instructions of one thread, between its fetch buffer and its issue queue.

    A thread keeps its turn until the other has both instructions and free entries, and loses it from the next
    cycle. The rest is combinational.
    """

    bundles: list[data.View]
    """For each thread, its next instructions, as a `bundle_layout`."""
    free: list[Signal]
    """For each thread, a bit for each instruction that its issue queue can take, as a thermometer code."""
    custom_enable: Signal
    """A bit for each thread that may use the custom opcodes. For the others they are illegal."""
    consumed: list[Signal]
    """For each thread, a bit for each instruction taken from its bundle. At most one thread has any."""
    decoded: list[data.View]
    """`QUEUED` instructions, rotated as the bundle's words are."""
    pc: Signal
    """The PC of the first."""

    def __init__(self, *, threads: int, width: int) -> None:
        super().__init__(
            {
                "bundles": In(bundle_layout(width)).array(threads),
                "free": In(width).array(threads),
                "custom_enable": In(threads),
                "consumed": Out(width).array(threads),
                "decoded": Out(QUEUED).array(width),
                "pc": Out(PC_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        turn = Signal(range(len(self.bundles)))
        for thread, (offered, free) in enumerate(zip(self.bundles, self.free, strict=True)):
            with m.If(turn == thread):
                m.d.comb += self.consumed[thread].eq(offered.valid & free)
            with m.Elif(offered.valid[0] & free[0]):
                m.d.sync += turn.eq(thread)

        bundle = Signal.like(self.bundles[0], name="bundle")
        m.d.comb += [bundle.eq(Array(self.bundles)[turn]), self.pc.eq(bundle.pc)]
        in_order = []
        for number, taken in enumerate(bundle.taken):
            following_pc = (bundle.pc + INSTRUCTION_BYTES * (number + 1))[:PC_BITS]
            in_order.append(Cat(taken, Mux(taken, bundle.target, following_pc)))
        predictions = rotate(m, in_order, -bundle.rotation, name="prediction")

        for number, decoded in enumerate(self.decoded):
            decoder = Decoder(xlen=XLEN)
            m.submodules[f"decoder_{number}"] = shared(decoder)
            m.d.comb += [
                decoder.instruction.eq(bundle.words[number]),
                decoder.custom.eq(self.custom_enable.bit_select(turn, 1)),
                decoded.instruction.eq(bundle.words[number]),
                decoded.control.eq(decoder.control),
                Cat(decoded.taken, decoded.target).eq(predictions[number]),
            ]
            _find_needs(m, decoder.instruction, decoder.control, needs=decoded.needs)
        return m


def _find_needs(m: Module, fields: data.View, control: data.View, *, needs: data.View) -> None:
    unit = control.unit
    is_system = unit == Unit.SYSTEM
    is_custom = unit == Unit.CUSTOM
    serialises = is_system | ((unit == Unit.MEMORY) & (Memory(control.function) == Memory.SC))
    # An atomic with the release bit publishes the thread's vector stores too, and so does any `sc`.
    releases = (fields.opcode == Opcode.AMO) & fields.funct7[_RELEASE_BIT]
    m.d.comb += [
        needs.integer.eq(unit == Unit.ALU),
        needs.control.eq(is_system | (unit == Unit.BRANCH)),
        needs.memory.eq(unit == Unit.MEMORY),
        needs.multiply.eq(unit == Unit.MULTIPLY),
        needs.divide.eq(unit == Unit.DIVIDE),
        needs.dispatch.eq(is_custom),
        needs.oldest.eq(serialises),
        # A custom instruction that reads a register may hold an address, and one that writes one is a fence.
        needs.accesses_done.eq(serialises | (is_custom & (fields.opcode != Opcode.CUSTOM_0))),
        needs.customs_done.eq(serialises | releases | (is_custom & (fields.opcode == Opcode.CUSTOM_3))),
        needs.counted.eq((fields.opcode == Opcode.SYSTEM) & (Cat(fields.rs2, fields.funct7) == Csr.INSTRET)),
        needs.last.eq(is_system),
    ]
