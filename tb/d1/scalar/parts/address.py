"""An address unit: its faults, its requests, its results, and each thread's reservation."""

from collections import deque
from typing import NamedTuple

from .....hw.common.sram.protocol import ADDRESS_BITS, WORD_BYTES, Fault, Op
from .....hw.config import LINE_BYTES, ScalarConfig
from .....hw.d1.guard import GUARD
from .....hw.d1.scalar.address_unit import MAX_OUTSTANDING
from .....hw.d1.scalar.pipeline import REGISTERS
from .....hw.d1.scalar.ports import PC_BITS, XLEN, Cause
from .....hw.riscv.isa import Memory
from .....sim.golden.riscv.hart import signed
from ....kit import Rig, case
from ..bench import on_core
from ..wires import Fields, Wires
from .top import Parts

LOADS = (Memory.LOAD, Memory.LOAD_UNSIGNED, Memory.LR)
WITH_OFFSET = (Memory.LOAD, Memory.LOAD_UNSIGNED, Memory.STORE)
RENAMED_OPS = {
    **dict.fromkeys(LOADS, Op.READ),
    Memory.STORE: Op.WRITE,
    Memory.SC: Op.COMPARE_SWAP,
    Memory.MINU: Op.MIN_UNSIGNED,
    Memory.MAXU: Op.MAX_UNSIGNED,
}
"""The other atomics have the same name in the SRAM."""


class Access(NamedTuple):
    thread: int
    pc: int
    function: Memory
    address: int
    size: int
    rd: int
    data: int
    reserved: bool
    """It has the address and size of its thread's reservation."""

    @property
    def op(self) -> Op:
        if self.function == Memory.SC and not self.reserved:
            return Op.READ
        return RENAMED_OPS[self.function] if self.function in RENAMED_OPS else Op[self.function.name]


class Model:
    """Plays the pipeline, the other writers and the SRAM, for one unit from its reset."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._requests: deque[Fields] = deque()
        self._outstanding: deque[Access] = deque()
        self._reservations: dict[int, tuple[int, int]] = {}
        """The address and size, by thread."""
        self._to_try: dict[int, tuple[int, int]] = {}
        """Those that an `sc` is still to try, whether or not they have been lost."""
        self._lr_values = [0] * wires.config.threads
        self._ready = False
        self._committed: Access | None = None
        self._answered: tuple[Access, int, Fault] | None = None
        self._waiting: set[int] = set()
        ports = wires.config.memory_ports
        self._threads = range(wires.random.randrange(ports), wires.config.threads, ports)
        """Those that this unit serves."""
        self._bounds: Fields = {}
        self.set_bounds()

    def set_bounds(self) -> None:
        random = self._wires.random
        lines = sorted(random.randrange(self._wires.config.sram_size // LINE_BYTES) for _ in GUARD.members)
        lines[0] >>= random.choice((0, 4, 8))
        self._bounds = {name: line * LINE_BYTES for name, line in zip(GUARD.members, lines, strict=True)}
        self._wires.drive("address_guard_", **dict(zip(GUARD.members, lines, strict=True)))

    def cycle(self) -> None:
        wires = self._wires
        access = self._play_op()
        waits = access.function == Memory.SC and any(
            each.thread == access.thread for each in self._outstanding
        )
        valid = self._ready and not waits and wires.chance(0.9)
        cause = self._cause(access) if valid else Cause.NONE
        commit = valid and cause == Cause.NONE and wires.chance(0.9)
        wires.drive("address_", op_valid=valid, commit=commit)
        wires.expect("address_", address=access.address)
        wires.expect("address_fault_", valid=cause != Cause.NONE, cause=cause, value=access.address)
        wires.expect("address_", drained=~sum(1 << self._threads.index(thread) for thread in self._waiting))

        self._play_memory()
        self._ready = len(self._outstanding) + valid < MAX_OUTSTANDING
        self._waiting = {each.thread for each in (*self._outstanding, *[access] * valid)}
        wires.expect("address_", ready=self._ready)

        self._keep_reservations()
        self._committed = access if commit else None
        if commit:
            self._requests.append(self._request_for(access))
            self._outstanding.append(access)

    def _keep_reservations(self) -> None:
        """The access that committed in the cycle before shows on `store`, and changes its reservation."""
        wires = self._wires
        written = self._play_writers()
        for thread, (address, _) in list(self._reservations.items()):
            if address // WORD_BYTES in written:
                del self._reservations[thread]
        access = self._committed
        wires.expect("address_store_", valid=bool(access and access.op != Op.READ))
        if not access:
            return
        wires.expect("address_store_", address=access.address)
        if access.function == Memory.LR:
            self._reservations[access.thread] = (access.address, access.size)
            self._to_try[access.thread] = (access.address, access.size)
        elif access.function == Memory.SC:
            self._reservations.pop(access.thread, None)
            if wires.chance(0.8):
                self._to_try.pop(access.thread, None)

    def _play_op(self) -> Access:
        """An access that is often at a bound, or at its thread's reservation or one bit from it."""
        wires = self._wires
        random = wires.random
        sram_size = wires.config.sram_size
        thread = random.choice(self._threads)
        held = self._to_try.get(thread)
        function = random.choice(list(Memory)) if wires.chance(0.4) else random.choice(WITH_OFFSET)
        if wires.chance(0.6):
            function = Memory.SC if held else Memory.LR
        log_size = random.randrange(4) if function in WITH_OFFSET else random.choice((2, 3, 3))
        address = random.randrange(sram_size)
        if wires.chance(0.3):
            address = random.choice((0, sram_size, *self._bounds.values())) + random.randrange(-8, 8)
        address &= -1 << log_size
        if held and function == Memory.SC:
            log_size = (held[1].bit_length() - 1) ^ wires.chance(0.1)
            address = wires.near(held[0], PC_BITS) if wires.chance(0.4) else held[0]
        elif wires.chance(0.4):
            address = wires.near(address, random.choice((3, XLEN, XLEN)))
        offset = random.randrange(-2048, 2048) if function in WITH_OFFSET else 0
        entry = wires.noise(
            "address_op_entry_",
            constant=offset % (1 << 32),
            control_function=function,
            instruction_rd=random.randrange(1, REGISTERS),
            instruction_funct3=random.getrandbits(1) << 2 | log_size,
        )
        wires.drive("address_", op_thread=thread, operands_a=(address - offset) % (1 << XLEN))
        return Access(
            thread=thread,
            pc=entry["pc"],
            function=function,
            address=address % (1 << XLEN),
            size=1 << log_size,
            rd=entry["instruction_rd"] * entry["control_writes_rd"],
            data=wires.word("address_operands_b"),
            reserved=self._reservations.get(thread) == (address, 1 << log_size),
        )

    def _cause(self, access: Access) -> Cause:
        bounds = self._bounds
        read_only = bounds["read_only_start"] <= access.address < bounds["read_only_end"]
        causes = {
            Cause.MISALIGNED_ACCESS: access.address % access.size,
            Cause.ACCESS_OUT_OF_RANGE: access.address >= self._wires.config.sram_size,
            Cause.NULL_POINTER: access.address < bounds["null_end"],
            Cause.READ_ONLY: read_only and access.function not in LOADS,
        }
        return next((cause for cause, holds in causes.items() if holds), Cause.NONE)

    def _request_for(self, access: Access) -> Fields:
        alignment = WORD_BYTES if access.op in (Op.READ, Op.WRITE) else access.size
        lanes = access.data.to_bytes(WORD_BYTES, "little")[: access.size] * (WORD_BYTES // access.size)
        return {
            "requester": access.thread,
            "memory_request_op": access.op.value,
            "memory_request_address": access.address & -alignment,
            "memory_request_data": int.from_bytes(lanes, "little"),
            "memory_request_mask": (1 << access.size) - 1 << access.address % WORD_BYTES,
            "memory_request_atomic_size": access.size == WORD_BYTES,
            "memory_request_compare": self._lr_values[access.thread] if access.op == Op.COMPARE_SWAP else 0,
        }

    def _play_memory(self) -> None:
        wires = self._wires
        answers = len(self._outstanding) > len(self._requests) and wires.chance(0.8)
        takes = wires.chance(0.8)
        wires.drive("address_memory_", request_ready=takes, response_valid=answers)
        wires.expect("address_memory_", request_valid=bool(self._requests), response_ready=1)
        if self._requests:
            wires.expect("address_", **(self._requests.popleft() if takes else self._requests[0]))
        self._write_back()
        fault = wires.random.choice(list(Fault)) if wires.chance(0.2) else Fault.NONE
        data = wires.random.getrandbits(XLEN)
        access = self._outstanding.popleft() if answers else None
        if access and access.function == Memory.SC:
            data = wires.near(self._lr_values[access.thread], XLEN)
        wires.drive("address_memory_response_", data=data, fault=fault)
        self._expect_destination("address_next_writeback_", access)
        self._answered = access and (access, data, fault)

    def _expect_destination(self, pins: str, access: Access | None) -> None:
        self._wires.expect(pins, valid=bool(access and access.rd))
        if access and access.rd:
            self._wires.expect(pins, thread=access.thread, rd=access.rd)

    def _write_back(self) -> None:
        """The response of the cycle before."""
        wires = self._wires
        access, data, fault = self._answered or (None, 0, Fault.NONE)
        self._expect_destination("address_writeback_", access)
        wires.expect("address_uncorrectable_", valid=fault != Fault.NONE)
        if not access:
            return
        lr_value = self._lr_values[access.thread]
        bits = 8 * access.size
        value = (data >> 8 * (access.address % WORD_BYTES) if access.function in LOADS else data) % (
            1 << bits
        )
        if access.function != Memory.LOAD_UNSIGNED:
            value = signed(value, bits) % (1 << XLEN)
        if access.function == Memory.LR:
            self._lr_values[access.thread] = value
        elif access.function == Memory.SC:
            value = not (access.reserved and value == lr_value)
        wires.expect("address_", value=value)
        wires.expect("address_uncorrectable_", thread=access.thread, pc=access.pc, address=access.address)

    def _play_writers(self) -> set[int]:
        """Stores and snoops, at reserved words or nearly. Returns the numbers of the words written."""
        wires = self._wires
        random = wires.random
        targets = [address for address, _ in self._reservations.values()] or [0]
        written = set()
        for port in range(wires.config.memory_ports):
            address = random.choice(targets) ^ wires.chance(0.9) << random.randrange(PC_BITS)
            if wires.noise(f"address_stores_{port}_", valid=wires.chance(0.25), address=address)["valid"]:
                written.add(address // WORD_BYTES)
        line = (random.choice(targets) ^ wires.chance(0.95) << random.randrange(ADDRESS_BITS)) // LINE_BYTES
        count = LINE_BYTES // WORD_BYTES
        words = wires.bits(count, 0.35)
        wires.drive("address_snoops_0_", line=line, words=words)
        return written | {line * count + word for word in range(count) if words >> word & 1}


@case(cycles=14_000, when=on_core, top=Parts)
async def an_address_unit_follows_its_model(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    for _ in range(16):
        model = Model(wires)
        for _ in range(16):
            for _ in range(50):
                model.cycle()
                await wires.step()
            model.set_bounds()
        await rig.reset()
