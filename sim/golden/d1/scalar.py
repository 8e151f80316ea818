"""A thread of the D1's scalar core, and the memory that it shares with others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....hw.config import LINE_BYTES
from ....hw.d1.scalar.ports import PC_BITS, XLEN, Csr
from ....hw.riscv.isa import Form, Instruction
from ..riscv.hart import Decoded, Hart, Reason, TrapError, signed
from .guard import Guard

Word = tuple[int, int]
"""An address and a size."""
STACK_POINTER = 2
STACK_ARITHMETIC = ("add", "addi", "sub", "lui")
BOUNDS = (Csr.NULL_END, Csr.READ_ONLY_START, Csr.READ_ONLY_END)


def coprocessor_result(instruction: int, rs1: int, rs2: int) -> int:
    """What the model coprocessor gives for a `custom3`. It depends on every bit that was dispatched."""
    return (instruction * 0x9E3779B97F4A7C15 + 3 * rs1 + 5 * rs2) % 2**XLEN


class SharedWords:
    """Words that several threads change, in an order that only the hardware knows.

    So the model accepts what each read returned, and `check` then asks for one history that explains them
    all. A word must always be accessed at one size. A store replaces the value that its thread last saw,
    which is so for an atomic, an `sc`, and a plain store under a lock.
    """

    def __init__(self, span: range = range(0)) -> None:
        self.span = span
        self._read: defaultdict[Word, set[int]] = defaultdict(set)
        self._changes: defaultdict[Word, list[tuple[int, int]]] = defaultdict(list)

    def read(self, word: Word, value: int) -> None:
        self._read[word].add(value)

    def change(self, word: Word, old: int, new: int) -> None:
        self._changes[word].append((old, new))

    def check(self, before: bytes, after: bytes) -> None:
        """Checks the accesses against the span's bytes `before` and `after` the run.

        Each word's changes must chain from its first value to its last: an Eulerian path, in a graph with an
        edge from each old value to its new one. So the values must balance, and all must be reachable.
        """
        untouched = bytearray(after)
        for address, size in self._read.keys() | self._changes.keys():
            place = slice(address - self.span.start, address - self.span.start + size)
            first, last = (int.from_bytes(content[place], "little") for content in (before, after))
            untouched[place] = before[place]
            changes = self._changes[address, size]
            balance = Counter([first, *(new for _, new in changes)])
            balance.subtract([last, *(old for old, _ in changes)])
            odd = {hex(value): count for value, count in balance.items() if count}
            assert not odd, (
                f"the word at {address:#x} was given these values more often than it lost them: {odd}"
            )

            successors = defaultdict(list)
            for old, new in changes:
                successors[old].append(new)
            held = [first]
            for value in held:
                held += successors.pop(value, ())
            strays = (self._read[address, size] | successors.keys()) - set(held)
            assert not strays, f"the word at {address:#x} never held {min(strays):#x}, which was read from it"
        assert untouched == before, "a shared byte that nothing accessed has changed"


@dataclass(frozen=True)
class Context:
    """The core's inputs, as its threads see them, and the bounds that they share."""

    x: int = 0
    y: int = 0
    started: int = 1
    dispatch_enable: int = 0
    guard: Guard = field(default_factory=Guard)


class Thread(Hart):
    """A hart with the D1's CSRs, memory protection and stack check, for lockstep comparison with the RTL.

    Before each step, set `seen` to what the hardware gave for rd.

    It is used only where timing decides the value: for the cycle, and for shared words.
    """

    def __init__(
        self,
        table: Sequence[Instruction],
        memory: bytearray,
        *,
        pc: int,
        number: int,
        context: Context,
        shared: SharedWords,
    ) -> None:
        super().__init__(table, XLEN, memory, pc=pc, number=number)
        self.seen = self.stack_limit = 0
        self.exit_status: int | None = None
        self.printed = bytearray()
        self.dispatched: list[tuple[int, int, int]] = []
        self._context = context
        self._shared = shared
        self._known: dict[Word, int] = {}
        self._now = 0

    def step(self) -> Decoded:
        if self.stack_limit:
            row, action, rd, rs1, rs2, immediate = self.fetch()
            if rd == STACK_POINTER and row.name in STACK_ARITHMETIC:
                a = self.registers[rs1]
                b = self.registers[rs2]
                sp = (action(self, a, b, immediate) or 0) % 2**XLEN
                operands = a, b if row.form == Form.REGISTERS else immediate
                near = all(-(2**PC_BITS) <= signed(each, XLEN) < 2**PC_BITS for each in operands)
                if signed(sp, XLEN) < self.stack_limit or not near:
                    raise TrapError(Reason.STACK_OVERFLOW, sp)
        return super().step()

    def jump(self, target: int) -> int:
        link = super().jump(target)
        self._check_guard(target % 2**XLEN, writes=False)
        return link

    def locate(self, address: int, size: int) -> int:
        address = super().locate(address, size)
        self._check_guard(address, writes=not self.fetch().row.name.startswith("l"))
        return address

    def _check_guard(self, address: int, *, writes: bool) -> None:
        if cause := self._context.guard.fault_for(range(address, address + 1), writes=writes):
            raise TrapError(Reason[cause.name], address)

    def load(self, address: int, size: int) -> int:
        if address not in self._shared.span:
            return super().load(address, size)
        value = self._known[address, size] = self.seen % 256**size
        self._shared.read((address, size), value)
        return value

    def store(self, address: int, size: int, value: int) -> None:
        super().store(address, size, value)
        if address in self._shared.span:
            self._shared.change((address, size), self._known[address, size], value)
            self._known[address, size] = value

    def store_conditional(self, address: int, size: int, value: int) -> bool:
        if address in self._shared.span and self.seen:
            self.reservation = None
        return super().store_conditional(address, size, value)

    def read_csr(self, number: int) -> int | None:
        if number in (Csr.CYCLE, Csr.TIME):
            self._now = max(self._now, self.seen)  # It never goes back.
            return self._now
        context = self._context
        readings: dict[int, int] = {
            Csr.NODE_X: context.x,
            Csr.NODE_Y: context.y,
            Csr.THREADS: context.started,
            Csr.STACK_LIMIT: self.stack_limit,
        }
        readings |= {csr: getattr(context.guard, csr.name.lower()) for csr in BOUNDS}
        readings |= dict.fromkeys((Csr.CONSOLE, Csr.EXIT, Csr.WAKE), 0)
        return readings.get(number, super().read_csr(number))

    def write_csr(self, number: int, value: int) -> None:
        super().write_csr(number, value)
        if number == Csr.CONSOLE:
            self.printed.append(value % 256)
        elif number == Csr.EXIT:
            self.exit_status = value
        elif number == Csr.STACK_LIMIT:
            self.stack_limit = value % 2**PC_BITS
        elif number in BOUNDS:
            setattr(self._context.guard, Csr(number).name.lower(), value % 2**PC_BITS - value % LINE_BYTES)

    def custom(self, a: int, b: int) -> int:
        if not self._context.dispatch_enable >> self.number & 1:
            return super().custom(a, b)
        self.dispatched.append((self.word, a, b))
        return coprocessor_result(self.word, a, b)
