"""Writes a vector kernel's loops in assembly, and the command that gives it its sizes and addresses.

The command's words are the routine; each operand's address, stride between rows, and stride between lanes;
and for each loop its count, and how far each operand's address jumps after a turn.
"""

from collections.abc import Iterator, Mapping

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div, round_up
from ..tasks import Kernel, RunKernel
from ..views import Storage
from .kernel_body import Instruction, body_of

MOST_LOOPS = 5

_COMMAND = "a0"
_LOADED, _STORED, _POOL = "t0", "t1", "t2"
"""The address of the row that is being loaded; that of the row being stored; and that of the constants."""
_SCALAR_REGISTERS = (
    *(f"t{n}" for n in range(3, 7)),
    *(f"a{n}" for n in range(1, 8)),
    *(f"s{n}" for n in range(12)),
)
_WORD = 4


def arguments(call: RunKernel) -> list[int]:
    """The command's words after the routine."""
    kernel = call.kernel
    rows, lanes = call.loops[kernel.outer : kernel.outer + 2]
    steps = [1] * kernel.outer + [kernel.rows, LANES] + [1] * kernel.depth
    words = [*call.addresses, *rows.strides, *lanes.strides]
    advances = [
        [step * stride for stride in loop.strides] for loop, step in zip(call.loops, steps, strict=True)
    ]
    turns = [ceil_div(loop.extent, step) for loop, step in zip(call.loops, steps, strict=True)]
    for level, loop in enumerate(call.loops):
        is_innermost = level + 1 == len(call.loops)
        inner = [
            0 if is_innermost else turns[level + 1] * advances[level + 1][n] for n in range(len(loop.strides))
        ]
        words += [loop.extent, *map(int.__sub__, advances[level], inner)]
    return words


class _Writer:
    def __init__(self, kernel: Kernel, name: str, constants: dict[int, int]) -> None:
        self._kernel = kernel
        self._name = name
        self._constants = constants
        self._body = body_of(kernel)
        self._operands = len(kernel.inputs) + len(kernel.outputs)
        self._levels = kernel.outer + 2 + kernel.depth
        self._lanes_level = kernel.outer + 1
        registers = iter(_SCALAR_REGISTERS)
        self._counters = [next(registers) for _ in range(self._levels)]
        self._addresses = [next(registers) for _ in range(self._operands)]
        code = (*self._body.before, *self._body.turn, *self._body.after)
        stepped = {self._operand(each) for each in code if each.row and each.op != "constant"}
        self._row_strides = {operand: next(registers) for operand in sorted(stepped)}
        # A vector access waits for earlier scalar loads, so the inner reducing loops keep their data at hand.
        inner = range(self._word_of(self._lanes_level + 1), self._word_of(self._levels))
        self._cached = dict(zip(reversed(inner), registers, strict=False))

    def lines(self) -> Iterator[str]:
        yield from (f".globl {self._name}", f".type {self._name}, @function", f"{self._name}:")
        yield f"lla {_POOL}, constants"
        yield from (self._fetch(register, n) for n, register in enumerate(self._addresses))
        yield from (self._fetch(register, self._operands + n) for n, register in self._row_strides.items())
        yield from (self._load(register, n) for n, register in self._cached.items())
        yield from self._loop(0)
        yield f"addi {_COMMAND}, {_COMMAND}, {round_up(_WORD * (1 + self._word_of(self._levels)), 8)}"
        yield from ("ret", f".size {self._name}, . - {self._name}")

    def _operand(self, instruction: Instruction) -> int:
        return (instruction.immediate or 0) + len(self._kernel.inputs) * (instruction.op == "output")

    def _word_of(self, level: int) -> int:
        """The argument that is a loop's count. Its jumps follow."""
        return 3 * self._operands + level * (1 + self._operands)

    def _fetch(self, register: str, argument: int) -> str:
        cached = self._cached.get(argument)
        return f"mv {register}, {cached}" if cached else self._load(register, argument)

    def _load(self, register: str, argument: int) -> str:
        return f"lw {register}, {_WORD * (1 + argument)}({_COMMAND})"

    def _loop(self, level: int) -> Iterator[str]:
        kernel = self._kernel
        if level == self._levels:
            yield from self._code(self._body.turn)
            return
        counter, label = self._counters[level], f".L{self._name}_{level}"
        begins_reduction = level == self._lanes_level + (kernel.depth > 0)
        if begins_reduction:
            yield from self._code(self._body.before)
        yield from (self._fetch(counter, self._word_of(level)), f"{label}:")
        if level == self._lanes_level:
            yield f"vlength({counter})"
        yield from self._loop(level + 1)
        yield from self._jumps(level)
        step = {kernel.outer: kernel.rows, self._lanes_level: LANES}.get(level, 1)
        yield from (f"addi {counter}, {counter}, -{step}", f"bgtz {counter}, {label}")
        if begins_reduction and self._body.after:
            if not kernel.depth:
                yield from (f"li {_STORED}, {kernel.rows}", f"vlength({_STORED})")
            yield from self._code(self._body.after)

    def _jumps(self, level: int) -> Iterator[str]:
        """Along the lanes, most are known from the operands' types."""
        kernel = self._kernel
        known: list[int | None] = [None] * self._operands
        if level == self._lanes_level and not kernel.depth:
            known = [
                *(
                    {"consecutive": each.storage.size, "repeated": 0}.get(each.lanes)
                    for each in kernel.inputs
                ),
                *(0 if each.reducer else each.storage.size for each in kernel.outputs),
            ]
        for operand, (address, stride) in enumerate(zip(self._addresses, known, strict=True)):
            if stride is None:
                jump = (_LOADED, _STORED)[operand % 2]
                yield self._fetch(jump, self._word_of(level) + 1 + operand)
                yield f"add {address}, {address}, {jump}"
            elif stride:
                yield f"addi {address}, {address}, {LANES * stride}"

    def _code(self, instructions: list[Instruction]) -> Iterator[str]:
        for each in instructions:
            if each.op == "constant":
                yield from self._constant(each)
            elif each.op in ("input", "output"):
                yield from self._access(each)
            else:
                operands = (each.target, *each.sources, *([] if each.immediate is None else [each.immediate]))
                yield f"{each.op}({', '.join(map(str, operands))})"

    def _constant(self, instruction: Instruction) -> Iterator[str]:
        """It comes through a load port, which leaves the SIMD unit to the arithmetic."""
        if not instruction.row:
            offset = _WORD * self._constants.setdefault(instruction.immediate or 0, len(self._constants))
            if offset < 2048:
                yield f"addi {_LOADED}, {_POOL}, {offset}"
            else:
                yield f"lla {_LOADED}, constants + {offset}"
        yield f"vbroadcast_32({instruction.target}, {_LOADED}, 0)"

    def _access(self, instruction: Instruction) -> Iterator[str]:
        operand, row = self._operand(instruction), instruction.row
        address, walker = self._addresses[operand], _LOADED if instruction.op == "input" else _STORED
        if row:
            yield f"add {walker}, {address if row == 1 else walker}, {self._row_strides[operand]}"
            address = walker
        if instruction.op == "output":
            storage = self._kernel.outputs[instruction.immediate or 0].storage
            yield _typed("vstore", "_m", storage, instruction.sources[0], address, 0)
            return
        storage, lanes, _ = self._kernel.inputs[operand]
        if lanes == "strided":
            yield self._fetch(_STORED, 2 * self._operands + operand)
            yield _typed("vstrided", "_m", storage, instruction.target, address, _STORED)
        else:
            name, masked = ("vload", "_m") if lanes == "consecutive" else ("vbroadcast", "")
            yield _typed(name, masked, storage, instruction.target, address, 0)


def _typed(name: str, masked: str, storage: Storage, *operands: object) -> str:
    listed = ", ".join(map(str, operands))
    return (
        f"{name}_32{masked}({listed})"
        if storage.size == 4
        else f"{name}f{masked}({listed}, D1_{storage.name})"
    )


def assembly(kernels: Mapping[Kernel, str]) -> str:
    """One source file, with each kernel under its name."""
    constants: dict[int, int] = {}
    lines = [line for kernel, name in kernels.items() for line in _Writer(kernel, name, constants).lines()]
    lines += [".section .rodata", ".balign 64", "constants:", *(f".word {bits:#010x}" for bits in constants)]
    indented = (line if line.endswith(":") else f"  {line}" for line in [".text", *lines])
    return "\n".join(["#include <d1.h>", *indented, ""])
