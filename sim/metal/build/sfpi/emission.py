"""Writes instructions as LLVM IR: a word in the program, or a call if a field is known only at run time."""

from collections import defaultdict
from itertools import count

from .....hw.tensix.isa import Group
from .....hw.tensix.riscv.isa import in_program
from .....hw.tensix.sfpu.isa import MEMORY, REGISTERS, Opcode
from .constants import LOAD_HIGH_HALF, LOAD_LOW_HALF, loads_of
from .operations import Function, Kind, Operation, Value, encode, signed

FIELDS = {**{name: REGISTERS[f"v{name}"].offset for name in "abcd"}, "l": MEMORY["vd"].offset}
"""Where each place is in an instruction. `l` is the register of a load or a store."""

_MOVES = {
    Kind.COPY: encode(Opcode.SFPMOV, 2),
    Kind.SELECT: encode(Opcode.SFPMOV, 2),
    Kind.WRITE: encode(Opcode.SFPMOV),
}
_SILENT = (Kind.UNDEFINED, Kind.LAUNCH, Kind.CALL, Kind.FENCE, Kind.EXIT)
_CALL = f'call void asm sideeffect ".insn r CUSTOM_3, {Group.VECTOR.value}, 0, zero, $0, zero", "r"'


def emit(function: Function, colours: dict[Value, int], lines: list[str]) -> dict[int, list[str]]:
    """The IR that goes before each of `lines`."""
    emitter = _Emitter(colours)
    inserted = defaultdict(list)
    for block in function.blocks:
        # An operation that has moved up takes those after it down, so that all of their scalars are made.
        position = 0
        for operation in block.operations:
            position = max(position, operation.line)
            while " = phi " in lines[position]:
                position += 1
            debug = f", !dbg {operation.debug}" if operation.debug else ""
            inserted[position] += (f"  {text}{debug}" for text in emitter.texts(operation))
            position += operation.kind in (Kind.CALL, Kind.FENCE)
    return inserted


class _Emitter:
    def __init__(self, colours: dict[Value, int]) -> None:
        self._colours = colours
        self._numbers = count()
        self._texts: list[str] = []

    def texts(self, operation: Operation) -> list[str]:
        self._texts = []
        places = (*zip(operation.result_places, operation.results, strict=False),)
        operands = [self._register(value) for value in operation.operands]
        fields = {place: self._register(value) for place, value in places}
        fields |= dict(zip(operation.operand_places, operands, strict=False))
        registers = sum(number << FIELDS[place] for place, number in fields.items() if place in FIELDS)
        match operation.kind:
            case Kind.CONSTANT:
                self._constant(operation, registers)
            case Kind.SELECT:
                first, second = (number << FIELDS["c"] for number in operands)
                chosen = self._scalar(f"select i1 {operation.addends[0]}, i32 {first}, i32 {second}")
                self._issue(_MOVES[Kind.SELECT] + registers - second, chosen)
            case Kind.COPY | Kind.WRITE:
                if fields["c"] != fields["d"]:
                    self._issue(_MOVES[operation.kind] + registers)
            case kind if kind not in _SILENT:
                self._issue(operation.word + registers, *operation.addends)
        return self._texts

    def _register(self, value: Value) -> int:
        """A value that nothing defines may be in any."""
        return value if isinstance(value, int) else self._colours.get(value, 0)

    def _constant(self, operation: Operation, register: int) -> None:
        if operation.addends:
            self._issue(LOAD_HIGH_HALF + register, self._scalar(f"lshr i32 {operation.addends[0]}, 16"))
            self._issue(LOAD_LOW_HALF + register, self._scalar(f"and i32 {operation.addends[0]}, 65535"))
        else:
            for word in loads_of(operation.word):
                self._issue(word + register)

    def _scalar(self, expression: str) -> str:
        self._texts.append(f"{(name := f'%sfpi.{next(self._numbers)}')} = {expression}")
        return name

    def _issue(self, word: int, *addends: str) -> None:
        inline = in_program(word % 2**32)
        if not addends and inline & 3 != 3:
            self._texts.append(f'call void asm sideeffect ".word {inline:#010x}", ""()')
            return
        total = str(signed(word))
        for addend in addends:
            total = self._scalar(f"add i32 {addend}, {total}")
        self._texts.append(f"{_CALL}(i32 {total})")
