"""A processor's second stage, which decodes an instruction and reads its operands."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...riscv.decoder import CONTROL, Decoder
from ...riscv.isa import Opcode, Unit
from ..sfpu import isa as sfpu
from .fetch import FETCHED
from .isa import INLINE_ROTATION

REGISTERS = 32
DECODED = data.StructLayout(
    {
        **FETCHED.members,
        "control": CONTROL,
        "is_vector": 1,  # The word is an instruction of the vector unit, and so a call with no registers.
        "constant": 32,  # The immediate.
        "a": 32,  # The value of rs1, or 0 if the instruction has none.
        "b": 32,  # The same for rs2.
    }
)
RESULT = stream.Signature(data.StructLayout({"rd": range(REGISTERS), "value": 32}), always_ready=True)
"""A new value for a register."""


def vector_instruction(word: data.View) -> data.View:
    """The instruction of the vector unit that a word of the program would stand for."""
    return sfpu.IMMEDIATE(word.as_value().rotate_right(INLINE_ROTATION))


class Decode(wiring.Component):
    """The decoder, the register file, operand forwarding and the load-use interlock. It takes one cycle.

    It advances only while `o.ready`, which promises that every instruction older than `o` has its result.
    So the only hazard is on the instruction in `o`, when that has no result to forward yet: a load, an
    atomic, a product, a quotient or a call. It costs one bubble.
    """

    i: stream.Interface
    """Of `FETCHED`."""
    o: stream.Interface
    """Of `DECODED`, from registers: the instruction in the execute stage."""
    bypass: stream.Interface
    """A `RESULT` from the execute stage, which is only forwarded."""
    writeback: stream.Interface
    """A `RESULT` from the retire stage, which is both written and forwarded."""
    squash: Signal
    """Empties `o`, and drops what would have entered it."""
    clear_registers: Signal
    """Every register reads as zero from the next cycle until it is written."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(FETCHED)),
                "o": Out(stream.Signature(DECODED)),
                "bypass": In(RESULT),
                "writeback": In(RESULT),
                "squash": In(1),
                "clear_registers": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.decoder = decoder = Decoder(xlen=32, reservations=False)
        m.submodules.registers = registers = Memory(shape=32, depth=REGISTERS, init=[])
        instruction = self.i.payload.instruction
        control = decoder.control
        executing = self.o.payload

        written = self._write_register(m, registers)
        a = self._read_register(m, registers, written, instruction.rs1)
        b = self._read_register(m, registers, written, instruction.rs2)

        can_bypass = (executing.control.unit == Unit.ALU) | (executing.control.unit == Unit.BRANCH)
        result_is_late = self.o.valid & executing.control.writes_rd & ~can_bypass
        rs1_depends = control.reads_rs1 & (instruction.rs1 == executing.instruction.rd)
        rs2_depends = control.reads_rs2 & (instruction.rs2 == executing.instruction.rd)
        hazard = Signal()
        is_vector = Signal()
        m.d.comb += [
            is_vector.eq(vector_instruction(instruction).opcode.matches(*sfpu.Opcode)),
            decoder.instruction.eq(instruction),
            decoder.custom.eq(instruction.opcode == Opcode.CUSTOM_3),
            hazard.eq(result_is_late & (rs1_depends | rs2_depends)),
            self.i.ready.eq(self.o.ready & ~hazard),
        ]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(self.i.valid & ~hazard)
        with m.If(self.squash):
            m.d.sync += self.o.valid.eq(0)
        with m.If(self.o.ready & self.i.valid):
            m.d.sync += [
                executing.pc.eq(self.i.payload.pc),
                executing.instruction.eq(instruction),
                executing.control.eq(control),
                executing.is_vector.eq(is_vector),
                executing.constant.eq(decoder.constant),
                executing.a.eq(Mux(control.reads_rs1, a, 0)),
                executing.b.eq(Mux(control.reads_rs2, b, 0)),
            ]
            # To the RISC-V decoder the word is illegal, and names no registers.
            with m.If(is_vector):
                m.d.sync += executing.control.unit.eq(Unit.CUSTOM)
        return m

    def _write_register(self, m: Module, registers: Memory) -> Signal:
        """Returns a valid bit for each register, which lets one cycle zero them all."""
        port = registers.write_port()
        result = self.writeback.payload
        written = Signal(REGISTERS)
        m.d.comb += [
            port.en.eq(self.writeback.valid),
            port.addr.eq(result.rd),
            port.data.eq(result.value),
        ]
        with m.If(self.writeback.valid):
            m.d.sync += written.eq(written | (1 << result.rd))
        with m.If(self.clear_registers):
            m.d.sync += written.eq(0)
        return written

    def _read_register(self, m: Module, registers: Memory, written: Signal, number: Value) -> Value:
        """The newest value of register `number`."""
        port = registers.read_port(domain="comb")
        m.d.comb += port.addr.eq(number)
        value = Mux(written.bit_select(number, 1), port.data, 0)
        # The younger instruction comes last, so that it wins.
        for result in (self.writeback, self.bypass):
            value = Mux(result.valid & (result.payload.rd == number), result.payload.value, value)
        return value
