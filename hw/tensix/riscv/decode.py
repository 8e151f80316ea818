"""A processor's second stage, which decodes an instruction and finds its operands."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...riscv.decoder import CONTROL, Decoder
from ...riscv.isa import Opcode, Unit
from .fetch import FETCHED

REGISTERS = 32
DECODED = data.StructLayout({**FETCHED.members, "control": CONTROL, "constant": 32, "a": 32, "b": 32})
RESULT = stream.Signature(data.StructLayout({"rd": range(REGISTERS), "value": 32}), always_ready=True)


class Decode(wiring.Component):
    """Holds the registers, which read as zero from `clear` until they are written.

    It moves only while `o.ready`, which promises that everything older than `o` has its result. `early` is
    that of `o`, and `write` that of the instruction before. An instruction waits a cycle if it needs a
    result that `o` cannot give early. `discard` empties `o`, and drops what would have entered it.
    """

    i: Any
    o: Any
    early: Any
    write: Any
    discard: Signal
    clear: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(FETCHED)),
                "o": Out(stream.Signature(DECODED)),
                "early": In(RESULT),
                "write": In(RESULT),
                "discard": In(1),
                "clear": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.decoder = decoder = Decoder(xlen=32, atomics=False)
        instruction, control, ahead = self.i.payload.instruction, decoder.control, self.o.payload
        a, b = self._read_registers(m)

        is_early = (ahead.control.unit == Unit.ALU) | (ahead.control.unit == Unit.BRANCH)
        needs_a = control.reads_rs1 & (instruction.rs1 == ahead.instruction.rd)
        needs_b = control.reads_rs2 & (instruction.rs2 == ahead.instruction.rd)
        hazard = Signal()
        m.d.comb += [
            decoder.instruction.eq(instruction),
            decoder.custom.eq(instruction.opcode == Opcode.CUSTOM_3),
            hazard.eq(self.o.valid & ahead.control.writes_rd & ~is_early & (needs_a | needs_b)),
            self.i.ready.eq(self.o.ready & ~hazard),
        ]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(self.i.valid & ~hazard)
        with m.If(self.discard):
            m.d.sync += self.o.valid.eq(0)
        with m.If(self.o.ready & self.i.valid):
            m.d.sync += [
                ahead.pc.eq(self.i.payload.pc),
                ahead.instruction.eq(instruction),
                ahead.control.eq(control),
                ahead.constant.eq(decoder.constant),
                ahead.a.eq(Mux(control.reads_rs1, a, 0)),
                ahead.b.eq(Mux(control.reads_rs2, b, 0)),
            ]
        return m

    def _read_registers(self, m: Module) -> list[Value]:
        """The newest values of rs1 and rs2."""
        m.submodules.registers = registers = Memory(shape=32, depth=REGISTERS, init=[])
        writer, result = registers.write_port(), self.write.payload
        written = Signal(REGISTERS)
        m.d.comb += [writer.en.eq(self.write.valid), writer.addr.eq(result.rd), writer.data.eq(result.value)]
        with m.If(self.write.valid):
            m.d.sync += written.eq(written | 1 << result.rd)
        with m.If(self.clear):
            m.d.sync += written.eq(0)

        values = []
        for number in (self.i.payload.instruction.rs1, self.i.payload.instruction.rs2):
            reader = registers.read_port(domain="comb")
            m.d.comb += reader.addr.eq(number)
            value = Mux(written.bit_select(number, 1), reader.data, 0)
            for newer in (self.write, self.early):
                value = Mux(newer.valid & (newer.payload.rd == number), newer.payload.value, value)
            values.append(value)
        return values
