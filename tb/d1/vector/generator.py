"""The constrained-random program generator for the D1's vector pipeline.

Its programs are dense in register and memory hazards. They never fault, and no thread's results depend on
another's. It draws from a shuffled list of every instruction variant in `ops.py`, so that all are covered.
The `d1_vector` and `d1_node` testbenches both use it.
"""

from collections import deque
from random import Random

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import (
    FIELDS,
    FORMAT_ENTRIES,
    LANES,
    PRODUCTS,
    REGISTERS,
    TABLE,
    VECTOR_BYTES,
    Load,
    Matrix,
    Setting,
    Simd,
    Store,
)
from ....hw.d1.scalar.ports import XLEN
from ....hw.d1.vector.ports import FORMAT_ENTRY
from ....hw.numeric.formats import BIASES, FORMATS, Format, Rounding
from ....sim.golden.d1.elements import Entry
from ....sim.golden.d1.vector import FIRST_ENTRIES
from ..scalar.snippets import interesting
from .data import REACH, Arena
from .ops import SCALAR_REGISTERS, VARIANTS, Op, Variant, format_operands, op, pair, shape

Operands = dict[str, int]

FLOAT_POOLS = ("corners", "moderate", "moderate", "spread")
COMMON = (
    "mstore",
    "mget",
    "mget",
    "mput",
    "mclear",
    "mma",
    "mma_m",
    "vread",
    "vflags",
    "vseed",
    "vload",
    "vstore",
    "vstore",
)
"""Instructions with few variants or many hazards, which come more often than their turn."""


class Generator:
    """Generates one thread's programs. The thread owns every `vector_threads`th accumulator set."""

    def __init__(self, config: VectorConfig, thread: int, arena: Arena, seed: int) -> None:
        self._random, self._arena, self._scratch = Random(seed), arena, arena.scratch(thread)
        self._sets = range(thread, config.sets, config.vector_threads)
        self._variants = [each for each in VARIANTS if self._sets or "set" not in TABLE[each.name].operands]
        self._common = [[each for each in self._variants if each.name == name] for name in COMMON]
        self._deck: list[Variant] = []
        self._registers, self._addresses = deque([0], maxlen=4), deque([self._scratch.start], maxlen=3)
        self._density = 0.5
        self._formats: list[Entry] = []
        self._ops: list[Op] = []

    def program(self, length: int) -> list[Op]:
        """A program for a thread that has just started: a load of each register, and about `length` more.

        The shuffled list repeats no variant until all have been drawn, which takes about 2,500 instructions.
        """
        random, self._ops, self._formats = self._random, [], list(FIRST_ENTRIES)
        for vd in range(REGISTERS):
            self._emit("vload", vd=vd, rs1=random.choice(self._arena.constants[::LINE_BYTES]))
        while len(self._ops) < REGISTERS + length:
            if random.random() < 0.03:
                self._density = random.choice((0.1, 0.5, 0.8, 0.95))
            self._deck = self._deck or random.sample(self._variants, len(self._variants))
            common = random.choice(self._common) if random.random() < 0.35 else None
            self._run(random.choice(common) if common else self._deck.pop())
        self._emit("vflags")
        return self._ops

    def _emit(self, name: str, **operands: int) -> None:
        self._ops.append(op(name, **operands))

    def _run(self, variant: Variant) -> None:
        """Emits one instruction of this variant, straight after those that set up its state and operands."""
        random, row = self._random, TABLE[variant.name]
        operands = {name: self._operand(name) for name in row.operands if name != "rd"} | dict(
            variant.choices
        )
        entries: list[int] = []
        for type, rounding in variant.formats:
            entries.append(self._entry(type, rounding, entries))
        operands |= zip(format_operands(row), entries, strict=True)
        masked = operands.get("masked") or row.function is Matrix.MULTIPLY_ADD_MASKED
        if masked and random.random() < 0.4:
            self._set(random.choice((Setting.MASK, Setting.MASK, Setting.LENGTH)))
        # Sticky flags soon fill up, so some instructions have theirs read alone.
        if alone := random.random() < 0.08:
            self._emit("vflags", rs1=-1)
        match row.function:
            case Setting() as function:
                return self._set(function)
            case Simd() as function:
                on_floats = function.name.startswith("F")
                pools = FLOAT_POOLS if on_floats else (f"integers_{operands.get('size')}",)
                self._refresh(
                    [operands[name] for name in ("vd", "va", "vb") if name in operands], pools, 0.25
                )
            case Load() | Store() as function:
                self._aim(function, operands)
            case function if function in PRODUCTS:
                registers = [(operands[name] + half) % REGISTERS for name in ("va", "vb") for half in (0, 1)]
                self._refresh(registers, ("bfloat16",), random.choice((0.2, 0.9)))
        self._emit(row.name, **operands)
        if alone:
            self._emit("vflags", rs1=random.getrandbits(XLEN))
        if "set" in operands and random.random() < 0.4:
            self._emit("mget", **{name: self._operand(name) for name in ("vd", "row")}, set=operands["set"])

    def _operand(self, name: str) -> int:
        random = self._random
        if name in SCALAR_REGISTERS:
            return interesting(random, XLEN)
        if name == "set":
            return random.choice(self._sets)
        if not name.startswith("v"):
            return random.getrandbits(FIELDS[name].width)
        # The register before a recent one makes a BF16 pair with it.
        recent = (random.choice(self._registers) - (random.random() < 0.1)) % REGISTERS
        self._registers.append(recent if random.random() < self._density else random.randrange(REGISTERS))
        return self._registers[-1]

    def _refresh(self, registers: list[int], pools: tuple[str, ...], chance: float) -> None:
        """Reloads each of `registers` with this `chance`. Otherwise they would all decay to NaNs or zeros."""
        for vd in registers:
            if self._random.random() < chance:
                pool = self._arena.pool(self._random.choice(pools))
                self._emit("vload", vd=vd, rs1=self._random.choice(pool[:-LINE_BYTES:8]), size=2)

    def _entry(self, type: Format, rounding: Rounding, taken: list[int]) -> int:
        """The number of a format-table entry with this type and rounding. A new one avoids those `taken`."""
        random = self._random
        fitting = [number for number, entry in enumerate(self._formats) if entry[:2] == (type, rounding)]
        if fitting and random.random() < 0.6:
            return random.choice(fitting)
        number = random.choice([number for number in range(FORMAT_ENTRIES) if number not in taken])
        bias = random.choice((BIASES[0], BIASES[-1], random.choice(BIASES), *random.sample(range(5, 25), 3)))
        entry = self._formats[number] = Entry(type, rounding, bias)
        self._emit("vformat", format=number, rs1=entry.bits | random.getrandbits(XLEN) << FORMAT_ENTRY.size)
        return number

    def _set(self, function: Setting) -> None:
        """Emits a write of a random value to the mask, length, seed, window or format table."""
        random, wild = self._random, interesting(self._random, XLEN)
        if function is Setting.FORMAT:
            self._entry(random.choice(list(Format)), random.choice(list(Rounding)), [])
            return
        dense, other, one = random.getrandbits(XLEN), random.getrandbits(XLEN), 1 << random.randrange(LANES)
        sides = (random.choice((0, 1, 5, 17, 40, 70, 70, 2**31, 2**32 - 1)) for _ in range(2))
        values = {
            Setting.MASK: (dense, dense, dense & other, dense | other, one, ~one, wild),
            Setting.LENGTH: (random.randint(-1, 17), random.randint(0, 66), wild),
            Setting.SEED: (dense, wild),
            Setting.WINDOW: (pair(*sides),),
        }
        self._emit(f"v{function.name.lower()}", rs1=random.choice(values[function]))

    def _aim(self, function: Load | Store, operands: Operands) -> None:
        """Chooses an access's scalar operands, so that it stays in memory that the thread may use."""
        random, converts = self._random, "format" in operands
        width = (
            FORMATS[self._formats[operands["format"]].type].bits // 8 if converts else 1 << operands["size"]
        )
        count = LANES if converts else VECTOR_BYTES // width
        row = count * width
        stride = random.choice((0, width, 2 * width, row, 63, 64, 65, random.randrange(66))) * random.choice(
            (1, 1, -1)
        )
        places, length = [0], row
        match function:
            case Load.STRIDED:
                operands["rs2"] = self._wrapped(stride)
                places, length = [0, (count - 1) * stride], width
            case Load.GATHER:
                self._refresh([operands["vb"]], ("offsets",), 1)
                places, length = [-REACH, REACH], width
            case Load.PADDED:
                if random.random() < 0.5:
                    self._set(Setting.WINDOW)
                far = random.choice((-(2**31), 2**31 - 1, 2**31 - 5, -64, -63))
                x = random.choice(
                    (random.randint(-count, 40), random.randint(-4, 4), random.randint(-9, 9), far)
                )
                operands["rs2"] = pair(x, random.choice((0, 0, 0, 0, 1, 4, 5, -1, far)))
            case Store.MATRIX:
                rows, columns = random.choices((0, 1, 16, 16, 17, 256, *random.sample(range(2, 16), 4)), k=2)
                operands["rs2"] = shape(stride if rows > 1 else interesting(random, 32), rows, columns)
                places = [0, (LANES - 1) * stride]
            case Store.VECTOR if converts:
                self._refresh([operands["vs"]], FLOAT_POOLS, 0.6)
        own = isinstance(function, Store) or random.random() < 0.7
        region = self._scratch if own else self._arena.constants
        legal = range(region.start - min(places), region.stop - max(places) - length + 1)
        operands["rs1"] = self._wrapped(self._address(legal, width) - LINE_BYTES * operands.get("lines", 0))

    def _address(self, legal: range, width: int) -> int:
        """An address in `legal`, often one that overlaps a recent access or only just misses it."""
        random = self._random
        near = random.choice(self._addresses) + random.choice(
            (0, 0, 64, -64, 63, -63, random.randint(-130, 260))
        )
        address = near if near in legal and random.random() < 0.7 else random.choice(legal)
        address = max(address - address % random.choice((1, 1, width, LINE_BYTES)), legal.start)
        if address in self._scratch:
            self._addresses.append(address)
        return address

    def _wrapped(self, value: int) -> int:
        """`value`, sometimes with random bits added above its low 32."""
        return value + (self._random.choice((0, self._random.getrandbits(32))) << 32)
