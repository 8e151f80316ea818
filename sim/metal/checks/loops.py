"""Tells a loop that only waits from one that computes, by the instructions that it has run.

The registers cannot be seen, so each value gets a name from how it was made: equal names mean equal values,
as long as no one else writes memory. A loop that computes keeps putting new values to its branches.
"""

from collections.abc import Callable, Hashable, Sequence

from ....hw.riscv.isa import FIELDS, Form, Unit, instructions
from ....hw.tensix.isa import Control
from ...golden.riscv.hart import decoder
from ..machine.calls import Call

_decode = decoder(instructions(32, atomics=False), 32)
_STACK_POINTER = 2
Value = tuple[int, int]
"""A name and an offset from it."""


def _deeds(pcs: Sequence[int], fetch: Callable[[int], int]) -> list[Hashable]:
    """Each jump, branch, call and store beyond the stack, with its operands."""
    names: dict[Hashable, int] = {}

    def name(*origin: Hashable) -> Value:
        return names.setdefault(origin, len(names)), 0

    registers = [name("register", number) for number in range(32)]
    memory: dict[Value, Value] = {}
    deeds: list[Hashable] = []
    for step, pc in enumerate(pcs):
        if not (decoded := _decode(word := fetch(pc))):
            continue
        row, _, rd, rs1, rs2, immediate = decoded
        a, b = registers[rs1], registers[rs2]
        address = a[0], a[1] + immediate
        result = address if row.name == "addi" else name(pc, a, b)
        seen = row.unit == Unit.BRANCH
        if row.form == Form.STORE:
            memory[address], seen = b, rs1 != _STACK_POINTER
        elif row.unit == Unit.MEMORY:
            result = memory.get(address) or name("load", address)
        elif row.unit == Unit.CUSTOM:
            fields = FIELDS.from_bits(word)
            op = Call(group=fields.funct3, function=fields.funct7).op
            result, seen = name("time", step) if op is Control.CLOCK else result, op is not Control.NOTE
        if seen:
            deeds.append((pc, a, b))
        if rd:
            registers[rd] = result
    return deeds


def only_repeats(pcs: Sequence[int], fetch: Callable[[int], int]) -> bool:
    """Whether the last two thirds of the instructions at `pcs` did nothing that the first had not."""
    deeds = _deeds(pcs, fetch)
    first = len(deeds) // 3
    return first > 0 and set(deeds[first:]) <= set(deeds[:first])
