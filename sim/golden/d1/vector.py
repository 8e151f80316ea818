"""A thread's context in the D1's vector pipeline, which runs one instruction at a time."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import (
    LANES,
    REDUCTION_STEPS,
    REDUCTIONS,
    REGISTERS,
    VECTOR_BYTES,
    VECTOR_TABLE,
    Instruction,
    Load,
    Matrix,
    Query,
    Setting,
    Simd,
    Store,
)
from ....hw.d1.scalar.ports import XLEN, Cause
from ....hw.d1.vector.ports import FORMAT_ENTRY, INITIAL_FORMATS, PAIR, SHAPE
from ....hw.numeric.formats import FORMATS, SEED_BITS, Rounding
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS, Op
from .. import random_source
from ..bit_fields import split
from ..matmul import Command, Engine, Operand
from . import simd
from .elements import Entry, Line, Truths, byte_addresses, lines
from .guard import Guard
from .simd import EVERY_ELEMENT, Elements

Fields = dict[str, int]

FIRST_ENTRIES = tuple(
    Entry(each, Rounding.NEAREST, FORMATS[each].bias if FORMATS[each].configurable else 0)
    for each in INITIAL_FORMATS
)


class Fault(NamedTuple):
    cause: Cause
    value: int


@dataclass
class Effect:
    """What one instruction did. One that the SRAM refuses stores the lines before the refused one."""

    writes: list[tuple[int, int]] = field(default_factory=list)
    """Each register that was written, and its new value as one little-endian number."""
    lines: list[Line] = field(default_factory=list)
    touched: list[tuple[int, int]] = field(default_factory=list)
    """Each line that was read or written, and the mask of its bytes that were."""
    result: int = 0
    fault: Fault | None = None


class _FaultError(Exception):
    """Ends an instruction. Its arguments are a `Fault`'s."""


@lru_cache(maxsize=4096)
def decode(word: int) -> Instruction | None:
    return next((row for row in VECTOR_TABLE if word & row.mask == row.match), None)


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


class VectorContext:
    """A thread that has just started. Threads share `memory` and `matrix`, an `Engine(config.matmul)`.

    Registers start as zero here, and undefined in the hardware. After a `fault`, instructions do nothing.
    """

    def __init__(self, config: VectorConfig, number: int, memory: bytearray, matrix: Engine) -> None:
        self._present = number < config.vector_threads
        self._memory = np.frombuffer(memory, np.uint8)
        self._matrix = matrix
        self.registers = np.zeros((REGISTERS, VECTOR_BYTES), np.uint8)
        self.mask = EVERY_ELEMENT
        self.formats = list(FIRST_ENTRIES)
        self.window = split(PAIR, 0)
        self.seed = self.count = self.flags = 0
        self.fault: Fault | None = None
        self.damaged: set[int] = set()
        """The addresses of lines that the SRAM refuses as uncorrectable."""
        self.guard = Guard()
        self._effect = Effect()

    def execute(self, word: int, rs1: int = 0, rs2: int = 0) -> Effect:
        self._effect = Effect()
        if not self.fault:
            try:
                self._run(word, rs1 % 2**XLEN, rs2 % 2**XLEN)
            except _FaultError as error:
                self.fault = self._effect.fault = Fault(*error.args)
        return self._effect

    def _run(self, word: int, rs1: int, rs2: int) -> None:
        if not self._present:
            raise _FaultError(Cause.NO_VECTOR_CONTEXT, word)
        row = decode(word)
        if row is None:
            raise _FaultError(Cause.ILLEGAL_INSTRUCTION, word)
        fields = row.fields(word)
        if fields.get("set", 0) >= len(self._matrix.sets):
            raise _FaultError(Cause.ILLEGAL_INSTRUCTION, word)
        mask = self.mask if fields.get("masked") else EVERY_ELEMENT
        address = rs1 + LINE_BYTES * fields.get("lines", 0)
        match row.function:
            case Simd() as function:
                self._simd(function, fields, mask, fields.get("amount", rs1))
            case Load() as function:
                self._load(function, fields, mask, address, rs2)
            case Store.VECTOR:
                self._store_vector(fields, mask, address)
            case Store.MATRIX:
                self._store_matrix(fields, address, split(SHAPE, rs2))
            case Matrix() as function:
                self._use_matrix(function, fields)
            case Setting() as function:
                self._set(function, fields, rs1)
            case Query.READ:
                self._effect.result = int(self.registers[fields["vb"]].view("<u8")[rs1 % 8])
            case _:
                self._effect.result = self.flags
                self.flags = self.flags & ~rs1

    def _write(self, vd: int, elements: Elements) -> None:
        self.registers[vd] = simd.register(elements)
        self._effect.writes.append((vd, int.from_bytes(self.registers[vd].tobytes(), "little")))

    def _access_line(self, line: int, mask: int, *, writes: bool) -> None:
        """Records an access to a line, and raises its fault if it has one."""
        if cause := self.guard.fault_for(range(line, line + LINE_BYTES), writes=writes):
            raise _FaultError(cause, line)
        self._effect.touched.append((line, mask))
        if line >= len(self._memory):
            raise _FaultError(Cause.ACCESS_OUT_OF_RANGE, line)
        if line in self.damaged:
            raise _FaultError(Cause.UNCORRECTABLE, line)

    def _simd(self, function: Simd, fields: Fields, mask: int, scalar: int) -> None:
        a, b, d = (self.registers[fields.get(name, 0)] for name in ("va", "vb", "vd"))
        for step in range(REDUCTION_STEPS if function in REDUCTIONS else 1):
            size = fields.get("size", 2)
            a, flags = simd.execute(function, size, a, b, d, mask=mask, scalar=scalar, step=step)
            self.flags |= flags
            self._write(fields["vd"], a)

    def _load(self, function: Load, fields: Fields, mask: int, address: int, rs2: int) -> None:
        entry = self.formats[fields["format"]] if "format" in fields else None
        dtype = entry.dtype if entry else np.dtype(f"<u{1 << fields['size']}")
        count = LANES if entry else VECTOR_BYTES // dtype.itemsize
        index = np.arange(count)
        active = simd.mask_bits(mask, count)
        strides = {Load.BROADCAST: 0, Load.STRIDED: rs2 % 2**32}
        offsets = index * strides.get(function, dtype.itemsize)
        if function is Load.GATHER:
            offsets = self.registers[fields["vb"]].view("<u4")[index % LANES]
            active &= index < LANES
        elif function is Load.PADDED:
            x, y = (_signed(value, 32) for value in split(PAIR, rs2).values())
            active &= (x + index >= 0) & (x + index < self.window["x"]) & (0 <= y < self.window["y"])

        addresses = byte_addresses(address, offsets[active], dtype.itemsize)
        masks: defaultdict[int, int] = defaultdict(int)
        for byte in addresses.tolist():
            masks[byte - byte % LINE_BYTES] |= 1 << byte % LINE_BYTES
        for line, bytes_read in masks.items():
            self._access_line(line, bytes_read, writes=False)
        elements = np.zeros(count, dtype)
        elements[active] = self._memory[addresses].view(dtype)
        if entry:
            elements, flags = entry.widen(elements, active)
            self.flags |= flags
        self._write(fields["vd"], elements)

    def _store_vector(self, fields: Fields, mask: int, address: int) -> None:
        elements = self.registers[fields["vs"]].view(f"<u{1 << fields.get('size', 2)}")[None]
        active = simd.mask_bits(mask, elements.size)[None]
        self._store(fields, elements, active, address, stride=0)

    def _store_matrix(self, fields: Fields, address: int, shape: Fields) -> None:
        index = np.arange(LANES)
        active = (index < shape["rows"])[:, None] & (index < shape["columns"])
        words = self._matrix.sets[fields["set"]].view("<u4")
        self._store(fields, words, active, address, stride=shape["stride"])

    def _store(self, fields: Fields, rows: Elements, active: Truths, address: int, stride: int) -> None:
        if "format" in fields:
            entry = self.formats[fields["format"]]
            draws = None
            if entry.rounding is Rounding.STOCHASTIC:
                draws = random_source.draws(self.seed, self.count + np.arange(len(rows)), LANES)
                self.count += len(rows)
            rows, flags = entry.narrow(rows, active, draws)
            self.flags |= flags
        for number, (row, chosen) in enumerate(zip(rows, active, strict=True)):
            offsets = np.flatnonzero(chosen) * row.itemsize
            addresses = byte_addresses(address + number * stride, offsets, row.itemsize)
            data = row[chosen].view(np.uint8)
            for line in lines(addresses, data):
                self._access_line(line.address, line.mask, writes=True)
                here = addresses // LINE_BYTES == line.address // LINE_BYTES
                self._memory[addresses[here]] = data[here]
                self._effect.lines.append(line)

    def _use_matrix(self, function: Matrix, fields: Fields) -> None:
        number = fields["set"]
        words = self._matrix.sets[number].view("<u4")
        if function is Matrix.GET:
            self._write(fields["vd"], words[fields["row"]])
        elif function is Matrix.PUT:
            words[fields["row"]] = self.registers[fields["va"]].view("<u4")
        elif function is Matrix.CLEAR:
            words[:] = 0
        else:
            a = self._operand(fields["va"], fields["format"], (LANES, TERMS))
            b = self._operand(fields["vb"], fields["format_b"], (TERMS, LANES))
            rows = [row for row in range(LANES) if self.mask >> row & 1]  # Only `mma_m` heeds them.
            self._matrix.execute(Command(Op[function.name], number, rows, a, b))

    def _operand(self, first: int, format: int, shape: tuple[int, int]) -> Operand:
        entry = self.formats[format]
        if entry.type not in OPERAND_FORMATS:
            raise _FaultError(Cause.BAD_FORMAT, entry.bits)
        codes = self.registers[[first, (first + 1) % REGISTERS]].ravel().view(entry.dtype)
        return Operand(codes[: LANES * TERMS].reshape(shape), entry.type, entry.bias)

    def _set(self, function: Setting, fields: Fields, rs1: int) -> None:
        match function:
            case Setting.MASK:
                self.mask = rs1
            case Setting.LENGTH:
                self.mask = 2 ** min(max(_signed(rs1, XLEN), 0), VECTOR_BYTES) - 1
            case Setting.SEED:
                self.seed = rs1 % 2**SEED_BITS
                self.count = 0
            case Setting.WINDOW:
                self.window = split(PAIR, rs1)
            case Setting.FORMAT:
                try:
                    self.formats[fields["format"]] = Entry.from_bits(rs1)
                except ValueError:
                    raise _FaultError(Cause.BAD_FORMAT, rs1 % 2**FORMAT_ENTRY.size) from None
