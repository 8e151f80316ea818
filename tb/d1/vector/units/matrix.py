"""Unit tests of the matrix unit for all four threads, and of the interlocks of the engine in it."""

from collections import deque
from typing import Any

import numpy as np

from .....hw.config import MatmulConfig, VectorConfig
from .....hw.d1.isa import FORMAT_ENTRIES, LANES, REGISTERS, TABLE, VECTOR_BYTES, Matrix, Store
from .....hw.d1.vector.matrix import MatrixUnit
from .....hw.d1.vector.ports import FORMAT_ENTRY, SHAPE, THREADS
from .....hw.numeric.formats import BIASES, Rounding
from .....hw.numeric.matmul.dot_lane import STAGES
from .....hw.numeric.matmul.ports import OPERAND_FORMATS, Geometry
from .....hw.numeric.matmul.ports import Op as EngineOp
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.elements import Entry
from .....sim.golden.d1.vector import VectorContext
from .....sim.golden.matmul import Engine
from ....kit import Beat, Rig, case, pack
from ....kit.pins import Pins
from ....numeric.matmul.driver import Driver
from ....numeric.matmul.programs import beats_of, random_commands
from ..ops import Op, shape
from .decoded import Fields, any_word, chosen_operands, predecode, prefixed
from .offered import Issuer, Offer, Offered
from .parts import engine

NAMES = ("mma", "mma_m", "mma_m", "mmul", "mget", "mget", "mput", "mput", "mclear", "mstore")


class MatrixAlone(Offered):
    """The top level for the matrix unit."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(MatrixUnit(config.matmul))


class MatrixBench:
    """Issues instructions whose operands are fresh each time, and checks the rows that come out."""

    def __init__(self, rig: Rig[VectorConfig]) -> None:
        self._rig, self._random, self._pins = rig, rig.new_random(), Pins(rig, "")
        self._rows = rig.scoreboard("rows")
        self.forget()
        rig.each_cycle(self._clock)

    def forget(self) -> None:
        self.issuer = Issuer(self._rig, "", self._random, ("a", "b"))
        self.writes: deque[Fields] = deque()
        self._engine = Engine(self._rig.config.matmul)
        self._model = VectorContext(self._rig.config, 0, bytearray(VECTOR_BYTES), self._engine)

    def send(self, name: str) -> None:
        random, model, row, sets = self._random, self._model, TABLE[name], self._rig.config.sets
        rs2 = shape(random.getrandbits(32), random.randint(1, LANES), LANES)
        op, thread = Op(any_word(random, row, set=random.randrange(sets)), 0, rs2), random.randrange(THREADS)
        operands = row.fields(op.word)
        values = self._rig.rng.standard_normal((REGISTERS, 2 * LANES), np.float32)
        model.registers[:] = (values.view(np.uint32) >> 16).astype("<u2").view(np.uint8)
        entries = [
            Entry(random.choice(OPERAND_FORMATS), Rounding.NEAREST, random.choice(BIASES)) for _ in "ab"
        ]
        model.formats = [entries[n % 2] for n in range(FORMAT_ENTRIES)]

        sparse = random.getrandbits(VECTOR_BYTES) & random.getrandbits(VECTOR_BYTES)
        model.mask = random.choice((sparse, ~sparse % 2**VECTOR_BYTES, 1 << random.randrange(LANES + 1)))

        fields = {"thread": thread, "state_mask": model.mask} | prefixed("op", predecode(op, 0, sets))
        fields |= chosen_operands(op.word)
        reads = []
        for side, format in (("a", "format"), ("b", "format_b")):
            if format in operands:
                fields |= prefixed(
                    f"formats_{side}", split(FORMAT_ENTRY, model.formats[operands[format]].bits)
                )
            if f"v{side}" in operands:
                numbers = [(operands[f"v{side}"] + n) % REGISTERS for n in range(2)]
                port = "b" if row.function is Matrix.PUT else side
                reads.append((port, numbers[0], pack(model.registers[numbers].ravel(), 8)))
        self.issuer.waiting.append(Offer(fields, reads))

        if row.function is Store.MATRIX:
            rows = self._engine.sets[operands["set"]].view("<u4")[: split(SHAPE, rs2)["rows"]]
            for number, words in enumerate(rows, start=1):
                self._rows.expect({"data": pack(words, 32), "last": number == len(rows)}, op)
        elif isinstance(row.function, Matrix):
            for vd, data in model.execute(*op).writes:
                self.writes.append({"write_address": REGISTERS * thread + vd, "write_data": data})

    def _clock(self) -> None:
        if self._pins["write_enable"] and self._pins["write_ready"]:
            assert self.writes, "a register was written with no mget"
            self._pins.expect(self.writes.popleft())
        self.issuer.clock()


@case(cycles=40_000, top=MatrixAlone)
async def the_matrix_unit_steers_each_row_to_its_thread_or_to_the_store_unit(rig: Rig[VectorConfig]) -> None:
    """Runs of one instruction behind a stalled `mstore` fill the queues. Some batches end in a reset."""
    bench, random = MatrixBench(rig), rig.new_random()
    for batch in range(60):
        rig.sink("rows", stall=random.choice((0, 0.3, 0.7)))
        bench.issuer.gaps, bench.issuer.refusals = random.choices((0, 0, 0.5), k=2)
        total = bench.issuer.issued
        for name in random.choices(NAMES, k=16):
            for _ in range(1 if name == "mstore" else random.choice((1, 1, 1, 7))):
                bench.send(name)
                total += 1
        if batch % 4 == 3:
            await rig.step(random.randrange(10, 60))
            rig.write("issue_valid", 0)
            await rig.reset()
            bench.forget()
        else:
            await rig.until(lambda total=total: bench.issuer.issued == total)
            await rig.step()
            await rig.until(lambda: rig.read("idle"))
            assert not bench.writes, "the unit is idle, but an mget has not finished"
            await rig.drain()
    await rig.step()
    assert rig.read("idle"), "the unit is not idle after a reset"


class Interlocks:
    """Holds the engine's `i_ready` to its rules in every cycle, so that a needless stall fails too."""

    def __init__(self, rig: Rig[MatmulConfig]) -> None:
        self._rig = rig
        self._held: Beat | None = None
        self._queues: dict[EngineOp, deque[list[int]]] = {EngineOp.LOAD: deque(), EngineOp.DRAIN: deque()}
        """Each queued command's set, and its rows that are left."""
        self._multiplied = [-STAGES] * rig.config.sets
        self._lanes_free = 0
        self._row_is_waiting = False
        rig.each_cycle(self._clock)

    def _pending(self, op: EngineOp, index: int) -> int:
        return sum(rows for each, rows in self._queues[op] if each == index)

    def _take_a_row(self, op: EngineOp) -> None:
        oldest = self._queues[op][0]
        oldest[1] &= oldest[1] - 1
        if not oldest[1]:
            self._queues[op].popleft()

    def _may_issue(self, command: Beat) -> bool:
        rig, op, index = self._rig, EngineOp(command["op"]), command["set"]
        loading, draining = (self._pending(each, index) for each in self._queues)
        if op in self._queues:
            conflicts = loading | draining * (op is EngineOp.DRAIN)
            return not conflicts & command["rows"] and len(self._queues[op]) < rig.config.sets
        lanes_are_free = rig.cycle >= self._lanes_free
        sums_are_written = rig.cycle >= self._multiplied[index] + STAGES
        return op is EngineOp.CLEAR or (lanes_are_free and sums_are_written and not loading | draining)

    def _clock(self) -> None:
        rig, held = self._rig, self._held
        # A drained row has left its queue by the first cycle in which `o` offers it.
        if rig.read("o_valid") and not self._row_is_waiting:
            self._take_a_row(EngineOp.DRAIN)
        self._row_is_waiting = bool(rig.read("o_valid")) and not rig.monitor("o").transferred
        ready = not held or self._may_issue(held)
        assert rig.read("i_ready") == ready, f"i_ready is not {ready}, with {self._queues} queued"
        if rig.monitor("load").transferred:
            self._take_a_row(EngineOp.LOAD)
        if held and ready:
            op = EngineOp(held["op"])
            if op in self._queues and held["rows"]:
                self._queues[op].append([held["set"], held["rows"]])
            elif op in Geometry(rig.config).products:
                rows = (row for row in range(LANES) if held["rows"] >> row & 1)
                if beats := beats_of(rig.config, op, rows):
                    self._multiplied[held["set"]] = rig.cycle
                    self._lanes_free = rig.cycle + beats
        if ready:
            self._held = rig.monitor("i").beats[-1] if rig.monitor("i").transferred else None


@case(cycles=100_000, top=engine)
async def the_engine_stalls_a_command_only_for_the_rows_that_it_shares(rig: Rig[Any]) -> None:
    rig.config = rig.config.matmul
    driver = Driver(rig, idle=0)
    Interlocks(rig)
    for driver.loads.idle, driver.sink.stall in ((0, 0), (0.6, 0), (0, 0.6), (0.4, 0.4)):
        driver.send_all(random_commands(rig.config, rig.rng, 600))
        driver.drain_every_set()
        await rig.drain()
