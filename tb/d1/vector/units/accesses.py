"""Unit tests of the load and store units, for all four threads and over the whole address space."""

from collections import deque
from functools import cache
from random import Random

import numpy as np

from .....hw.config import LINE_BYTES, VectorConfig
from .....hw.d1.isa import LANES, TABLE, VECTOR_BYTES, VECTOR_TABLE, Function, Instruction, Load, Store
from .....hw.d1.vector.load import LoadUnit
from .....hw.d1.vector.ports import REGISTER_BITS, SHAPE
from .....hw.d1.vector.store import StoreUnit
from .....hw.numeric.formats import DRAW_BITS, FORMATS, FP32, SEED_BITS, Format, Rounding
from .....sim.golden import formats, random_source
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.elements import Entry, byte_addresses, lines
from .....sim.golden.d1.simd import Elements, mask_bits, register
from ....kit import Beat, Rig, case, pack
from ....kit.pins import sparse_or_dense
from ....kit.side_by_side import SideBySide
from ....numeric.convert.stimulus import specials
from ..ops import pair, shape
from .access_bench import AccessBench
from .decoded import Fields
from .offered import Offer, Offered

LOADS = [row for row in VECTOR_TABLE if isinstance(row.function, Load)]
CORNER_BYTES = np.array([0, 0, 0, 1, 2, 0x7C, 0x7E, 0x7F, 0x80, 0x80, 0xFC, 0xFF], np.uint8)
"""Side by side, these make the zeros, denormals, infinities and NaNs of the narrow formats."""


class MemoryUnits(SideBySide):
    """The top level for these tests."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(
            full=Offered(LoadUnit(full=True)), plain=Offered(LoadUnit(full=False)), store=Offered(StoreUnit())
        )


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def _placement(random: Random) -> tuple[int, int, int, int]:
    """A padded load's x and y, and a window's width and height, with an edge close by or one bit away."""
    width, height = (sparse_or_dense(random, random.choice((6, 31, 31, 32))) for _ in range(2))
    x = random.choice((0, width)) - random.randint(-2, random.choice((8, LANES, VECTOR_BYTES + 2)))
    x ^= (random.random() < 0.25) << random.randrange(32)
    y = random.choice((0, height - 1, height - 1, height, *(height ^ 1 << random.randrange(32),) * 2))
    return _signed(x), _signed(y), width, height


class LoadBench(AccessBench):
    def __init__(self, rig: Rig[VectorConfig], unit: str, rows: list[Instruction]) -> None:
        self._rows = rows
        super().__init__(rig, unit, ["offsets"] if unit == "full" else [])

    def _forget(self) -> None:
        super()._forget()
        self._writes: deque[tuple[Fields, int]] = deque()

    def _contents(self) -> Elements:
        rng = self.rig.rng
        corners = rng.random(LINE_BYTES) < self.random.choice((0, 0, 0.2, 0.9))
        noise = rng.integers(256, size=LINE_BYTES, dtype=np.uint8)
        return np.where(corners, CORNER_BYTES[noise % len(CORNER_BYTES)], noise)

    def send(self) -> None:
        random = self.random
        row = random.choice(self._rows)
        x, y, width, height = _placement(random)
        stride = sparse_or_dense(random, 32)
        access = self.access(row, pair(x, y) if row.function is Load.PADDED else pair(stride, y))
        entry = access.entry
        dtype = entry.dtype if entry else np.dtype(f"<u{1 << access.operands['size']}")
        index = np.arange(LANES if entry else VECTOR_BYTES // dtype.itemsize)
        active = mask_bits(access.mask, len(index))
        strides: dict[Function, int] = {Load.BROADCAST: 0, Load.STRIDED: stride}
        offsets = index * strides.get(row.function, dtype.itemsize)
        reads = []
        if row.function is Load.GATHER:
            table = self.rig.rng.integers(2**32, size=LANES)
            offsets = table[index % LANES]
            active &= index < LANES
            reads = [("offsets", access.operands["vb"], pack(table, 32))]
        elif row.function is Load.PADDED:
            active &= (x + index >= 0) & (x + index < width) & (0 <= y < height)

        # Each request gets fresh data, so every byte of the result shows which response it came from.
        elements, chosen = np.zeros(len(index), dtype), np.flatnonzero(active)
        by_element = row.function in (Load.STRIDED, Load.GATHER)
        for group in chosen[:, None] if by_element else [chosen]:
            addresses = byte_addresses(access.address, offsets[group], dtype.itemsize)
            data = np.zeros(len(addresses), np.uint8)
            unique = addresses[: dtype.itemsize] if row.function is Load.BROADCAST else addresses
            for line in lines(unique, data[: len(unique)]):
                contents, here = self._contents(), addresses - addresses % LINE_BYTES == line.address
                data[here] = contents[addresses[here] % LINE_BYTES]
                self.expect_line(access, line._replace(data=pack(contents, 8)), writes=False)
            elements[group] = data.view(dtype)
        elements, flags = entry.widen(elements, active) if entry else (elements, 0)
        address = access.fields["thread"] << REGISTER_BITS | access.operands["vd"]
        self._writes.append(({"write_address": address, "write_data": pack(register(elements), 8)}, flags))
        self.issuer.waiting.append(
            Offer(access.fields | {"state_window_x": width, "state_window_y": height}, reads)
        )

    def check(self) -> None:
        if self.pins["write_enable"] and self.pins["write_ready"]:
            assert self._writes, "a register was written with no load"
            outputs, flags = self._writes.popleft()
            self.pins.expect(outputs)
            assert self.flags("flags") == flags, f"the flags are {self.flags('flags'):#x}, not {flags:#x}"
            self.finished += 1


_specials = cache(specials)


class StoreBench(AccessBench):
    def __init__(self, rig: Rig[VectorConfig], rows: list[Instruction]) -> None:
        self._rows = rows
        self._drained = rig.source("store_rows")
        self._stored = rig.scoreboard("store_stored")
        super().__init__(rig, "store", ["source"])
        rig.monitor("store_stored").on_beat(self._check_data)

    def _forget(self) -> None:
        super()._forget()
        self._ends: deque[tuple[int, int]] = deque()
        self._data: deque[int] = deque()
        self._raised: deque[tuple[int, int]] = deque()
        self._last_expected = self._last_seen = (0, 0)

    def _words(self, entry: Entry | None, draws: Elements) -> Elements:
        """A row of FP32 values. Most are an ulp either side of where their rounding goes the other way."""
        rng, random = self.rig.rng, self.random
        noise = rng.integers(2**FP32.bits, size=LANES, dtype=np.uint32)
        if not entry or entry.type is Format.FLOAT32:
            return noise
        spec = FORMATS[entry.type]
        bias = entry.bias if spec.configurable else spec.bias
        limit = random.choice((spec.greatest_code, spec.greatest_code, 2 * spec.least_normal_code))
        codes = rng.integers(limit, size=LANES)
        low, high = (formats.decode(codes + n, entry.type, bias).astype(np.float64) for n in range(2))
        threshold = 1 - draws / 2**DRAW_BITS if entry.rounding is Rounding.STOCHASTIC else 0.5
        exact = low.astype(np.float32).view(np.uint32)
        edge = (low + (high - low) * threshold).astype(np.float32).view(np.uint32)
        lone = np.uint32(1) << noise % FP32.fraction_bits
        near = np.choose(
            rng.integers(6, size=LANES), [edge, edge, edge - 1, edge - 1, edge ^ lone, exact | lone]
        )
        special = rng.choice(_specials(entry.type, bias), LANES)
        one_special = np.where(np.arange(LANES) == random.randrange(LANES), special, exact)
        sign = noise & np.uint32(1 << FP32.magnitude_bits)
        return random.choice((near ^ sign, near ^ sign, near, noise, special, one_special, one_special))

    def send(self) -> None:
        random = self.random
        row = random.choice(self._rows)
        stride, height = sparse_or_dense(random, 32), random.choice((1, 2, 3, random.randrange(LANES + 1)))
        access = self.access(row, shape(stride, height, random.choice((LANES, random.randrange(LANES + 1)))))
        seed, count = random.getrandbits(SEED_BITS), sparse_or_dense(random, SEED_BITS)
        entry, thread, reads = access.entry, access.fields["thread"], []
        clamped = split(SHAPE, access.fields["op_rs2"])
        height, mask = (
            (clamped["rows"], 2 ** clamped["columns"] - 1)
            if row.function is Store.MATRIX
            else (1, access.mask)
        )
        for number, draws in enumerate(random_source.draws(seed, count + np.arange(height), LANES)):
            words = self._words(entry, draws)
            if row.function is Store.MATRIX:
                self._drained.send({"data": pack(words, 32), "last": number == height - 1})
            else:
                reads = [("source", access.operands["vs"], pack(words, 32))]
            elements = words.view(f"<u{1 << access.operands.get('size', 2)}")
            active = mask_bits(mask, len(elements))
            if entry:
                stochastic = entry.rounding is Rounding.STOCHASTIC
                elements, flags = entry.narrow(elements, active, draws if stochastic else None)
                if flags and (thread, flags) != self._last_expected:
                    self._last_expected = (thread, flags)
                    self._raised.append((thread, flags))
            offsets = np.flatnonzero(active) * elements.itemsize
            addresses = byte_addresses(access.address + number * stride, offsets, elements.itemsize)
            for line in lines(addresses, elements[active].view(np.uint8)):
                if self.expect_line(access, line, writes=True):
                    self._stored.expect(
                        {"thread": thread, "address": line.address, "mask": line.mask}, access
                    )
                    self._data.append(line.data)
        self._ends.append((thread, self.lines_expected))
        self.issuer.waiting.append(Offer(access.fields | {"state_seed": seed, "state_count": count}, reads))

    def _check_data(self, beat: Beat) -> None:
        enabled, expected = pack(mask_bits(beat["mask"], LINE_BYTES) * 255, 8), self._data.popleft()
        for data in (beat["data"], self.pins["memory_request_data"]):
            assert data & enabled == expected, f"stored {data & enabled:#x}, not {expected:#x}"

    def check(self) -> None:
        # A stalled store goes on raising its flags, so only their changes are compared.
        raised = (self.pins["raised_thread"], self.flags("raised_flags"))
        if raised[1] and raised != self._last_seen:
            self._last_seen = raised
            expected = self._raised.popleft() if self._raised else None
            assert raised == expected, f"the thread and its flags are {raised}, not {expected}"
        if self.pins["finished"]:
            assert self._ends, "a store finished that never issued"
            got, expected = (self.pins["response_thread"], self.lines_answered), self._ends.popleft()
            assert got == expected, f"a store finished with the thread and line count {got}, not {expected}"
            assert self._ends or not self._raised, f"{self._raised} were never raised"
            self.finished += 1


@case(cycles=40_000, top=MemoryUnits)
async def the_first_load_unit_walks_pads_and_widens_at_any_address(rig: Rig[VectorConfig]) -> None:
    one_step = [row for row in LOADS if row.function not in (Load.STRIDED, Load.GATHER)]
    padded = [row for row in LOADS if row.function is Load.PADDED]
    await LoadBench(rig, "full", [*LOADS, *one_step * 3, *padded * 5, *[TABLE["vloadf"]] * 8]).run(100, 20)


@case(cycles=20_000, top=MemoryUnits)
async def the_second_load_unit_aligns_and_masks_at_any_address(rig: Rig[VectorConfig]) -> None:
    await LoadBench(rig, "plain", [TABLE["vload"]]).run(80, 12)


@case(cycles=40_000, top=MemoryUnits)
async def the_store_unit_rounds_masks_and_guards_at_any_address(rig: Rig[VectorConfig]) -> None:
    rows = [TABLE[name] for name in ("vstore", "mstore", "vstoref", "vstoref", "vstoref", "vstoref")]
    await StoreBench(rig, rows).run(110, 20)
