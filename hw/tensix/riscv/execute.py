"""A processor's third stage, which computes, branches, finds traps and starts whatever takes longer."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...common.sram.bank import Bank
from ...common.sram.protocol import Op
from ...riscv.alu import IntegerUnit, is_taken, store_lanes
from ...riscv.divider import Divider
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES, Alu, Branch, Memory, System, Unit
from ...riscv.multiplier import Multiplier
from ..faults import Cause
from ..isa import CALL, RAM_BASE, Group
from .decode import DECODED, RESULT, vector_instruction
from .l1 import ACCESS, L1_BITS

RAM_WORD_BYTES = 4
ACCESS_WIDTH = data.StructLayout({"log_size": 2, "unsigned": 1})
"""The `funct3` of a load, a store or an atomic."""
_L1_OPS = {
    Memory.STORE: Op.WRITE,
    Memory.SWAP: Op.SWAP,
    Memory.ADD: Op.ADD,
    Memory.XOR: Op.XOR,
    Memory.AND: Op.AND,
    Memory.OR: Op.OR,
    Memory.MIN: Op.MIN,
    Memory.MAX: Op.MAX,
    Memory.MINU: Op.MIN_UNSIGNED,
    Memory.MAXU: Op.MAX_UNSIGNED,
}
"""What L1 is asked to do for each function but the loads, which are `Op.READ`."""


class RetireOp(enum.Enum, shape=3):
    """What is left for the retire stage to do."""

    NOTHING = 0
    """The result, if there is one, is already in `value`."""
    RAM_LOAD = 1
    L1_LOAD = 2
    """A load from L1, or an atomic."""
    MULDIV = 3
    CALL = 4
    STOP = 5
    TRAP = 6


EXECUTED = data.StructLayout(
    {
        "op": RetireOp,
        "cause": Cause,  # Of a TRAP.
        "instruction": FIELDS,
        "writes_rd": 1,
        "value": 32,  # The result, the address of an access or a trap, or a call's `a`.
        "b": 32,  # A call's `b`.
        "group": CALL["group"].shape,  # Of a call.
        "function": CALL["function"].shape,
        "next_pc": 32,
    }
)


class _DecodedAddress(NamedTuple):
    """The effective address of an access, and what its checks found."""

    address: Signal
    in_ram: Signal
    in_l1: Signal
    misaligned: Signal


class Execute(wiring.Component):
    """The ALU, branch resolution, the private RAM, and the issue of multiplications and divisions.

    An instruction passes combinationally from `i` to `o`, and has its side effects only in the cycle of that
    handshake. So `o.valid` and `l1.valid` are high only if they are taken. `i.ready` does not wait for
    `i.valid`.
    """

    i: stream.Interface
    """Of `DECODED`."""
    o: stream.Interface
    """Of `EXECUTED`."""
    bypass: stream.Interface
    """The `RESULT` of an ALU instruction or a jump, for decode to forward."""
    redirect: Signal
    """Fetching must start again at `target`: after a jump, a taken branch or `fence.i`."""
    target: Signal
    """The address of the next instruction."""
    flush: Signal
    """`fence.i` invalidates the instruction cache."""
    l1: stream.Interface
    """Of `ACCESS`: the loads, stores and atomics that go to L1."""
    l1_idle: Signal
    """L1 has answered every access. Calls and system instructions wait for it."""
    ram_data: Signal
    """The private RAM's word, in the cycle after a load."""
    muldiv: stream.Interface
    """Each product or quotient, when it is ready."""

    def __init__(self, *, ram_size: int) -> None:
        self._ram_size = ram_size
        super().__init__(
            {
                "i": In(stream.Signature(DECODED)),
                "o": Out(stream.Signature(EXECUTED)),
                "bypass": Out(RESULT),
                "redirect": Out(1),
                "target": Out(32),
                "flush": Out(1),
                "l1": Out(stream.Signature(ACCESS)),
                "l1_idle": In(1),
                "ram_data": Out(32),
                "muldiv": Out(stream.Signature(32, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decoded = self.i.payload
        executed = self.o.payload
        control = decoded.control
        alu_result = self._add_alu(m)
        branch_target = self._find_branch_target(m)
        access = self._start_access(m)
        self._start_muldiv(m)

        stall = Signal()
        jumps = Signal()
        is_fence_i = Signal()
        sequential_pc = Signal(32)
        m.d.comb += [
            self.i.ready.eq(self.o.ready & ~(self.i.valid & stall)),
            self.o.valid.eq(self.i.valid & self.i.ready),
            sequential_pc.eq(decoded.pc + INSTRUCTION_BYTES),
            self.target.eq(Mux(jumps, branch_target, sequential_pc)),
            # The instruction after a `fence.i` was fetched too early, and is fetched again.
            self.redirect.eq(self.o.valid & (jumps | is_fence_i)),
            self.flush.eq(self.o.valid & is_fence_i),
            executed.instruction.eq(decoded.instruction),
            executed.writes_rd.eq(control.writes_rd),
            executed.b.eq(decoded.b),
            executed.group.eq(Mux(decoded.is_vector, Group.VECTOR.value, decoded.instruction.funct3)),
            executed.function.eq(Mux(decoded.is_vector, 0, decoded.instruction.funct7)),
            executed.next_pc.eq(self.target),
            self.bypass.payload.rd.eq(decoded.instruction.rd),
        ]

        with m.Switch(control.unit):
            with m.Case(Unit.ALU):
                self._give_result(m, alu_result)
            with m.Case(Unit.BRANCH):
                self._resolve_branch(m, jumps, target=branch_target, link=sequential_pc)
            with m.Case(Unit.MEMORY):
                m.d.comb += stall.eq(~self.l1.ready)
                self._classify_access(m, access)
            with m.Case(Unit.MULTIPLY, Unit.DIVIDE):
                m.d.comb += executed.op.eq(RetireOp.MULDIV)
            with m.Case(Unit.CUSTOM):
                # A call may hand data to another unit, so the stores that wrote it must have committed.
                m.d.comb += stall.eq(~self.l1_idle)
                inline = vector_instruction(decoded.instruction).as_value()
                self._hand_on(m, RetireOp.CALL, Mux(decoded.is_vector, inline, decoded.a))
            with m.Case(Unit.SYSTEM):
                m.d.comb += stall.eq(~self.l1_idle)
                self._run_system(m, is_fence_i)
        return m

    def _hand_on(self, m: Module, op: RetireOp, value: Value, cause: Cause = Cause.NONE) -> None:
        """Tells the retire stage what is left to do."""
        executed = self.o.payload
        m.d.comb += [executed.op.eq(op), executed.value.eq(value), executed.cause.eq(cause)]

    def _give_result(self, m: Module, value: Value) -> None:
        """For a result that is known in this cycle, and so can be forwarded."""
        self._hand_on(m, RetireOp.NOTHING, value)
        m.d.comb += [
            self.bypass.valid.eq(self.i.valid & self.i.payload.control.writes_rd),
            self.bypass.payload.value.eq(value),
        ]

    def _resolve_branch(self, m: Module, jumps: Signal, *, target: Value, link: Value) -> None:
        """Drives `jumps` for a jump or a taken branch, unless its target is misaligned."""
        decoded = self.i.payload
        taken = Signal()
        m.d.comb += taken.eq(is_taken(Branch(decoded.control.function), decoded.a, decoded.b))
        misaligned = target[1]  # Bit 0 is always clear.
        with m.If(taken & misaligned):
            self._hand_on(m, RetireOp.TRAP, target, Cause.MISALIGNED_ACCESS)
        with m.Else():
            self._give_result(m, link)
            m.d.comb += jumps.eq(taken)

    def _classify_access(self, m: Module, access: _DecodedAddress) -> None:
        """A store that does not trap is posted, and leaves nothing for the retire stage to wait for."""
        with m.If(access.misaligned):
            self._hand_on(m, RetireOp.TRAP, access.address, Cause.MISALIGNED_ACCESS)
        with m.Elif(~access.in_ram & ~access.in_l1):
            self._hand_on(m, RetireOp.TRAP, access.address, Cause.BAD_ACCESS)
        with m.Elif(self.i.payload.control.function != Memory.STORE):
            self._hand_on(m, RetireOp.L1_LOAD, access.address)
            with m.If(access.in_ram):
                self._hand_on(m, RetireOp.RAM_LOAD, access.address)

    def _run_system(self, m: Module, is_fence_i: Signal) -> None:
        """Fences, `wfi`, `ebreak` and illegal instructions. A plain `fence` needs only the wait for L1."""
        decoded = self.i.payload
        with m.Switch(System(decoded.control.function)):
            with m.Case(System.FENCE, System.FENCE_I):
                m.d.comb += is_fence_i.eq(decoded.control.function == System.FENCE_I)
            with m.Case(System.WFI):
                m.d.comb += self.o.payload.op.eq(RetireOp.STOP)
            with m.Case(System.EBREAK):
                self._hand_on(m, RetireOp.TRAP, Const(0), Cause.ASSERTION)
            with m.Default():
                self._hand_on(m, RetireOp.TRAP, decoded.instruction.as_value(), Cause.ILLEGAL_INSTRUCTION)

    def _add_alu(self, m: Module) -> Value:
        """Returns its result."""
        decoded = self.i.payload
        m.submodules.alu = alu = IntegerUnit(xlen=32)
        m.d.comb += [
            alu.operation.eq(decoded.control.function),
            alu.a.eq(Mux(decoded.control.function == Alu.ADD_PC, decoded.pc, decoded.a)),
            alu.b.eq(Mux(decoded.control.immediate, decoded.constant, decoded.b)),
        ]
        return alu.result

    def _find_branch_target(self, m: Module) -> Signal:
        """Where a branch or a jump would go. Bit 0 is cleared, as `jalr` requires."""
        decoded = self.i.payload
        branch_target = Signal(32)
        base = Mux(decoded.control.function == Branch.JALR, decoded.a, decoded.pc)
        m.d.comb += branch_target.eq(Cat(Const(0, 1), (base + decoded.constant)[1:]))
        return branch_target

    def _start_access(self, m: Module) -> _DecodedAddress:
        """Starts an access in the private RAM or in L1, unless it traps."""
        decoded = self.i.payload
        ram_bits = exact_log2(self._ram_size)
        ram = Bank(
            rows=self._ram_size // RAM_WORD_BYTES, width=32, mask_bits=RAM_WORD_BYTES, purpose="local_ram"
        )
        m.submodules.ram = shared(ram)
        address = Signal(32)
        in_ram = Signal()
        in_l1 = Signal()
        misaligned = Signal()
        starts = Signal()
        is_atomic = decoded.control.function >= Memory.SWAP.value
        log_size = ACCESS_WIDTH(decoded.instruction.funct3).log_size
        offset = address[: exact_log2(RAM_WORD_BYTES)]
        lanes, mask = store_lanes(decoded.b, offset, log_size)
        m.d.comb += [
            address.eq(decoded.a + decoded.constant),
            # As on Blackhole, only L1 has atomics.
            in_ram.eq((address[ram_bits:] == RAM_BASE >> ram_bits) & ~is_atomic),
            # This is the range of the largest L1. A smaller one refuses the rest itself.
            in_l1.eq(address[L1_BITS:] == 0),
            misaligned.eq((offset & ((1 << log_size) - 1)).any()),
            starts.eq(self.o.valid & (decoded.control.unit == Unit.MEMORY) & ~misaligned),
        ]
        m.d.comb += [
            ram.enable.eq(starts & in_ram),
            ram.write.eq(decoded.control.function == Memory.STORE),
            ram.row.eq(address[len(offset) :]),
            ram.mask.eq(mask),
            ram.write_data.eq(lanes),
            self.ram_data.eq(ram.read_data),
        ]
        m.d.comb += [
            self.l1.valid.eq(starts & in_l1),
            self.l1.payload.log_size.eq(log_size),
            self.l1.payload.address.eq(address),
            self.l1.payload.mask.eq(ram.mask),
            self.l1.payload.data.eq(ram.write_data),
            self.l1.payload.pc.eq(decoded.pc),
        ]
        with m.Switch(Memory(decoded.control.function)):
            for function, op in _L1_OPS.items():
                with m.Case(function):
                    m.d.comb += self.l1.payload.op.eq(op)
        return _DecodedAddress(address, in_ram, in_l1, misaligned)

    def _start_muldiv(self, m: Module) -> None:
        """Starts a multiplication or a division, and registers its result."""
        decoded = self.i.payload
        m.submodules.multiplier = multiplier = Multiplier(xlen=32, tag=1)
        m.submodules.divider = divider = Divider(xlen=32, tag=1)
        for unit, kind in ((multiplier, Unit.MULTIPLY), (divider, Unit.DIVIDE)):
            m.d.comb += [
                unit.i.valid.eq(self.o.valid & (decoded.control.unit == kind)),
                unit.i.payload.function.eq(decoded.control.function),
                unit.i.payload.a.eq(decoded.a),
                unit.i.payload.b.eq(decoded.b),
            ]
        # The retire stage waits for each result, so both units are free for the next, and need no tag.
        product = multiplier.o
        quotient = divider.o
        result = Signal(32, reset_less=True)
        m.d.sync += self.muldiv.valid.eq(product.valid | quotient.valid)
        with m.If(product.valid | quotient.valid):
            m.d.sync += result.eq(Mux(product.valid, product.payload.value, quotient.payload.value))
        m.d.comb += [
            quotient.ready.eq(1),
            self.muldiv.payload.eq(result),
        ]
