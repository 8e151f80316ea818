"""Tells a loop that only waits from one that computes, by value numbering over the instructions it has run.

The registers cannot be seen, so each value gets a number from how it was made: equal numbers mean equal
values, as long as no one else writes memory. A loop that computes keeps giving its branches new values.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

from ....hw.riscv.isa import FIELDS, Form, Memory, Unit, instructions
from ....hw.tensix.isa import Control
from ...golden.riscv.hart import Decoded, decoder
from ...programs.elf import Executable
from ..machine.calls import Call

_decode = decoder(instructions(32, reservations=False), 32)
_STACK_POINTER = 2
_IDEMPOTENT = (Memory.AND, Memory.OR, Memory.MIN, Memory.MAX, Memory.MINU, Memory.MAXU)
"""The atomics that change nothing when they are repeated."""
_KEEP_WITH_ZERO = (Memory.ADD, Memory.OR, Memory.XOR)
_LONGEST_SPIN = 48
"""In bytes of code."""
Value = tuple[int, int]
"""A value number, and a constant that has been added to it."""


def _observable_effects(pcs: Sequence[int], fetch: Callable[[int], int]) -> list[Hashable]:
    """Executes the instructions symbolically, and lists those whose effect can be seen, with their operands.

    Those are the jumps and branches, the calls other than prints, the atomics, and the stores that are not
    to the stack.
    """
    numbers: dict[Hashable, int] = {}

    def value_of(*origin: Hashable) -> Value:
        return numbers.setdefault(origin, len(numbers)), 0

    registers = [value_of("register", number) for number in range(32)]
    memory: dict[Value, Value] = {}
    made_by: dict[Value, Hashable] = {}  # The atomic, with its operand, that left each value in memory.
    effects: list[Hashable] = []
    for step, pc in enumerate(pcs):
        word = fetch(pc)
        if not (decoded := _decode(word)):
            continue
        row, _, rd, rs1, rs2, immediate = decoded
        a = registers[rs1]
        b = registers[rs2]
        address = a[0], a[1] + immediate
        result = address if row.name == "addi" else value_of(pc, a, b)
        is_observable = row.unit == Unit.BRANCH
        if row.form == Form.STORE:
            memory[address] = b
            is_observable = rs1 != _STACK_POINTER
        elif row.form == Form.ATOMIC:
            result = memory.get(address) or value_of("load", address)
            atomic = row.function, b
            repeats = row.function in _IDEMPOTENT and made_by.get(result) == atomic
            if repeats or (row.function in _KEEP_WITH_ZERO and not rs2):
                b = result
            elif row.function != Memory.SWAP:
                b = value_of(atomic, result)
                made_by[b] = atomic
            memory[address] = b
            is_observable = True
        elif row.unit == Unit.MEMORY:
            result = memory.get(address) or value_of("load", address)
        elif row.unit == Unit.CUSTOM:
            fields = FIELDS.from_bits(word)
            op = Call(group=fields.funct3, function=fields.funct7).op
            if op is Control.CLOCK:  # No two readings are equal.
                result = value_of("time", step)
            is_observable = op is not Control.NOTE
        if is_observable:
            effects.append((pc, a, b))
        if rd:
            registers[rd] = result
    return effects


def only_repeats(pcs: Sequence[int], fetch: Callable[[int], int]) -> bool:
    """Whether the last two thirds of the instructions at `pcs` did nothing that the first had not."""
    effects = _observable_effects(pcs, fetch)
    first = len(effects) // 3
    return first > 0 and set(effects[first:]) <= set(effects[:first])


def _instruction(executable: Executable, pc: int) -> Decoded | None:
    return _decode(int.from_bytes(executable.bytes_at(pc, pc + 4), "little"))


@lru_cache(maxsize=4096)
def is_test_and_set(executable: Executable, pc: int) -> bool:
    """Whether the atomic at `pc` is one that a spin lock is taken with."""
    atomic = _instruction(executable, pc)
    return bool(atomic and atomic.rd and atomic.row.function in (Memory.SWAP, Memory.OR))


@lru_cache(maxsize=4096)
def straight_code(executable: Executable, pc: int) -> range:
    """The first few instructions after `pc` that run whatever it gave, as no branch or jump comes between."""
    for end in range(pc + 4, pc + _LONGEST_SPIN, 4):
        if not (each := _instruction(executable, end)) or each.row.unit == Unit.BRANCH:
            return range(pc + 4, end)
    return range(pc + 4, pc + _LONGEST_SPIN)


@lru_cache(maxsize=4096)
def is_spin_loop(executable: Executable, pc: int) -> bool:
    """Whether the load at `pc` is in a short loop that stores nothing, and always loads from one address."""
    load = _instruction(executable, pc)
    for end in range(pc + 4, pc + _LONGEST_SPIN, 4):
        jump = _instruction(executable, end)
        if not (load and jump):
            return False
        start = (end + jump.immediate) % (1 << 32)
        if jump.row.form in (Form.BRANCH, Form.JUMP) and not jump.rd and end - _LONGEST_SPIN < start <= pc:
            body = [_instruction(executable, address) for address in range(start, end, 4)]
            return all(
                each
                and each.row.form is not Form.STORE
                and each.row.unit != Unit.CUSTOM
                and not each.rd == load.rs1 != 0
                for each in body
            )
    return False
