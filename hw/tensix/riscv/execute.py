"""A processor's third stage, which computes, branches, finds traps and starts whatever takes longer."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...common.sram.bank import Bank
from ...riscv.alu import IntegerUnit, is_taken, store_lanes
from ...riscv.divider import Divider
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES, Alu, Branch, Memory, System, Unit
from ...riscv.multiplier import Multiplier
from ..faults import Cause
from ..isa import RAM_BASE
from .decode import DECODED, RESULT
from .l1 import ACCESS, L1_BITS

RAM_WORD_BYTES = 4
WIDTH = data.StructLayout({"log_size": 2, "unsigned": 1})
"""The `funct3` of a load or a store."""


class Ending(enum.Enum, shape=3):
    """What is left for the last stage to do."""

    NOTHING, RAM_LOAD, L1_LOAD, ARITHMETIC, CALL, STOP, TRAP = range(7)


EXECUTED = data.StructLayout(
    {
        "ending": Ending,
        "cause": Cause,
        "instruction": FIELDS,
        "writes_rd": 1,
        "value": 32,
        "b": 32,
        "next_pc": 32,
    }
)
"""`value` is the result, the address of an access or a trap, or a call's `a`."""


class Execute(wiring.Component):
    """Passes an instruction from `i` to `o` in one cycle, and acts only in that cycle.

    `i.ready` does not wait for `i.valid`, and `o.valid` and `l1.valid` are high only if they are taken.
    `loaded` is the private RAM's word a cycle after a load. `computed` brings products and quotients.
    """

    i: Any
    o: Any
    early: Any
    redirect: Signal
    target: Signal
    flush: Signal
    l1: Any
    committed: Signal
    loaded: Signal
    computed: Any

    def __init__(self, *, ram_size: int) -> None:
        self._ram_size = ram_size
        super().__init__(
            {
                "i": In(stream.Signature(DECODED)),
                "o": Out(stream.Signature(EXECUTED)),
                "early": Out(RESULT),
                "redirect": Out(1),
                "target": Out(32),
                "flush": Out(1),
                "l1": Out(stream.Signature(ACCESS)),
                "committed": In(1),
                "loaded": Out(32),
                "computed": Out(stream.Signature(32, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        given, out = self.i.payload, self.o.payload
        control = given.control
        blocked = Signal()
        jumps = Signal()
        refetches = Signal()
        following = Signal(32)
        m.d.comb += [
            self.i.ready.eq(self.o.ready & ~(self.i.valid & blocked)),
            self.o.valid.eq(self.i.valid & self.i.ready),
            following.eq(given.pc + INSTRUCTION_BYTES),
            self.redirect.eq(self.o.valid & (jumps | refetches)),
            self.flush.eq(self.o.valid & refetches),
            out.instruction.eq(given.instruction),
            out.writes_rd.eq(control.writes_rd),
            out.b.eq(given.b),
            out.next_pc.eq(self.target),
            self.early.payload.rd.eq(given.instruction.rd),
        ]
        result = self._compute(m)
        destination = self._find_destination(m)
        address, in_ram, in_l1, misaligned = self._access(m)
        divider_ready = self._start_arithmetic(m)
        m.d.comb += self.target.eq(Mux(jumps, destination, following))

        def end(ending: Ending, value: Value, cause: Cause = Cause.NONE) -> None:
            m.d.comb += [out.ending.eq(ending), out.value.eq(value), out.cause.eq(cause)]

        def give(value: Value) -> None:
            end(Ending.NOTHING, value)
            m.d.comb += [
                self.early.valid.eq(self.i.valid & control.writes_rd),
                self.early.payload.value.eq(value),
            ]

        with m.Switch(control.unit):
            with m.Case(Unit.ALU):
                give(result)
            with m.Case(Unit.BRANCH):
                taken = Signal()
                m.d.comb += taken.eq(is_taken(Branch(control.function), given.a, given.b))
                with m.If(taken & destination[1]):
                    end(Ending.TRAP, destination, Cause.MISALIGNED_ACCESS)
                with m.Else():
                    give(following)
                    m.d.comb += jumps.eq(taken)
            with m.Case(Unit.MEMORY):
                m.d.comb += blocked.eq(~self.l1.ready)
                with m.If(misaligned):
                    end(Ending.TRAP, address, Cause.MISALIGNED_ACCESS)
                with m.Elif(~in_ram & ~in_l1):
                    end(Ending.TRAP, address, Cause.BAD_ACCESS)
                with m.Elif(control.function != Memory.STORE):
                    end(Ending.L1_LOAD, address)
                    with m.If(in_ram):
                        end(Ending.RAM_LOAD, address)
            with m.Case(Unit.MULTIPLY, Unit.DIVIDE):
                m.d.comb += blocked.eq((control.unit == Unit.DIVIDE) & ~divider_ready)
                m.d.comb += out.ending.eq(Ending.ARITHMETIC)
            with m.Case(Unit.CUSTOM):
                m.d.comb += blocked.eq(~self.committed)
                end(Ending.CALL, given.a)
            with m.Case(Unit.SYSTEM):
                m.d.comb += blocked.eq(~self.committed)
                with m.Switch(System(control.function)):
                    with m.Case(System.FENCE, System.FENCE_I):
                        m.d.comb += refetches.eq(control.function == System.FENCE_I)
                    with m.Case(System.WFI):
                        m.d.comb += out.ending.eq(Ending.STOP)
                    with m.Case(System.EBREAK):
                        end(Ending.TRAP, Const(0), Cause.ASSERTION)
                    with m.Default():
                        end(Ending.TRAP, given.instruction.as_value(), Cause.ILLEGAL_INSTRUCTION)
        return m

    def _compute(self, m: Module) -> Value:
        given = self.i.payload
        m.submodules.alu = alu = IntegerUnit(xlen=32)
        m.d.comb += [
            alu.operation.eq(given.control.function),
            alu.a.eq(Mux(given.control.function == Alu.ADD_PC, given.pc, given.a)),
            alu.b.eq(Mux(given.control.immediate, given.constant, given.b)),
        ]
        return alu.result

    def _find_destination(self, m: Module) -> Value:
        """Where a branch or a jump would go."""
        given = self.i.payload
        destination = Signal(32)
        base = Mux(given.control.function == Branch.JALR, given.a, given.pc)
        m.d.comb += destination.eq(Cat(Const(0, 1), (base + given.constant)[1:]))
        return destination

    def _access(self, m: Module) -> tuple[Value, Value, Value, Value]:
        """Starts a load or a store, unless it traps."""
        given, ram_bits = self.i.payload, exact_log2(self._ram_size)
        ram = Bank(rows=self._ram_size // RAM_WORD_BYTES, width=32, mask_bits=RAM_WORD_BYTES)
        m.submodules.ram = shared(ram)
        address = Signal(32)
        in_ram = Signal()
        in_l1 = Signal()
        misaligned = Signal()
        starts = Signal()
        log_size, offset = WIDTH(given.instruction.funct3).log_size, address[: exact_log2(RAM_WORD_BYTES)]
        lanes, mask = store_lanes(given.b, offset, log_size)
        m.d.comb += [
            address.eq(given.a + given.constant),
            in_ram.eq(address[ram_bits:] == RAM_BASE >> ram_bits),
            in_l1.eq(address[L1_BITS:] == 0),
            misaligned.eq((offset & ((1 << log_size) - 1)).any()),
            starts.eq(self.o.valid & (given.control.unit == Unit.MEMORY) & ~misaligned),
            ram.enable.eq(starts & in_ram),
            ram.write.eq(given.control.function == Memory.STORE),
            ram.row.eq(address[len(offset) :]),
            ram.mask.eq(mask),
            ram.write_data.eq(lanes),
            self.loaded.eq(ram.read_data),
            self.l1.valid.eq(starts & in_l1),
            self.l1.payload.write.eq(ram.write),
            self.l1.payload.address.eq(address),
            self.l1.payload.mask.eq(ram.mask),
            self.l1.payload.data.eq(ram.write_data),
            self.l1.payload.pc.eq(given.pc),
        ]
        return address, in_ram, in_l1, misaligned

    def _start_arithmetic(self, m: Module) -> Value:
        """Starts a product or a quotient. Returns whether the divider is free."""
        given = self.i.payload
        m.submodules.multiplier = multiplier = Multiplier(xlen=32, tag=1)
        m.submodules.divider = divider = Divider(xlen=32, tag=1)
        for unit, kind in ((multiplier, Unit.MULTIPLY), (divider, Unit.DIVIDE)):
            m.d.comb += [
                unit.i.valid.eq(self.o.valid & (given.control.unit == kind)),
                unit.i.payload.function.eq(given.control.function),
                unit.i.payload.a.eq(given.a),
                unit.i.payload.b.eq(given.b),
            ]
        product, quotient = multiplier.o, divider.o
        m.d.comb += [
            quotient.ready.eq(1),
            self.computed.valid.eq(product.valid | quotient.valid),
            self.computed.payload.eq(Mux(product.valid, product.payload.value, quotient.payload.value)),
        ]
        return divider.i.ready
