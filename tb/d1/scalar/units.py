"""Constrained-random unit tests of the scalar core's branch predictor and issue scheduler.

Their choices change a program's timing but not its results, so lock-step comparison cannot check them. Here
each is driven alone, and compared with a reference model in every cycle.
"""

from itertools import accumulate
from random import Random
from typing import NamedTuple

from amaranth.utils import exact_log2

from ....hw.config import ScalarConfig
from ....hw.d1.scalar.pipeline import FETCH_BYTES, FETCH_WORDS
from ....hw.d1.scalar.ports import PC_BITS
from ....hw.d1.scalar.predictor import Predictor
from ....hw.d1.scalar.scheduler import Scheduler, pools
from ....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES, Opcode, Unit
from ....sim.golden.d1 import predictor
from ...kit import Rig, case, pack
from ...kit.side_by_side import SideBySide
from .bench import on_core
from .needs import lane_needs
from .wires import Wires

POOL_OF = {
    Unit.ALU: "integer",
    **dict.fromkeys((Unit.BRANCH, Unit.SYSTEM), "control"),
    **dict.fromkeys((Unit.MULTIPLY, Unit.DIVIDE), "multicycle"),
    Unit.CUSTOM: "dispatch",
}


class Choosers(SideBySide):
    """The top level for these tests: the predictor and the scheduler."""

    def __init__(self, config: ScalarConfig) -> None:
        super().__init__(predictor=Predictor(config), scheduler=Scheduler(config))


def schedule(
    config: ScalarConfig, first: int, windows: list[list[Unit]]
) -> tuple[list[list[int]], list[int]]:
    """The scheduler's reference model: the lanes kept for each thread's instructions, and how many issue.

    `first` is the thread with the highest priority, and `windows` gives the unit that each of a thread's
    ready instructions needs.
    """
    sizes = pools(config)
    kept: list[list[int]] = [[] for _ in windows]
    issuing = [0] * len(windows)
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    sizes["slots"] = config.issue_width
    used = dict.fromkeys(sizes, 0)
    for turn in range(config.threads):
        thread = (first + turn) % config.threads
        asked, fits = dict.fromkeys(sizes, 0), True
        for unit in windows[thread]:
            pool = POOL_OF.get(unit, f"memory_{thread % config.memory_ports}")
            if any(asked[name] == sizes[name] for name in (pool, "slots")):
                break
            fits &= all(used[name] < sizes[name] for name in (pool, "slots"))
            kept[thread].append(1 << starts[pool] + used[pool] if used[pool] < sizes[pool] else 0)
            issuing[thread] += fits
            for name in (pool, "slots"):
                asked[name] += 1
                used[name] += 1
    return kept, issuing


@case(cycles=10_000, when=on_core, top=Choosers)
async def each_thread_in_turn_issues_what_still_fits(rig: Rig[ScalarConfig]) -> None:
    config, random, first = rig.config, rig.new_random(), 0
    for _ in range(9000):
        # A few units at a time, so that they run out.
        popular = random.sample(list(Unit), random.choice((1, 2, 3, len(Unit))))
        windows = []
        for thread in range(config.threads):
            units, ready = (
                random.choices(popular, k=config.thread_width),
                random.randint(0, config.thread_width),
            )
            windows.append(units[:ready])
            rig.write(f"scheduler_ready_{thread}", (1 << ready) - 1)
            for place, unit in enumerate(units):
                for name, value in lane_needs(unit).items():
                    rig.write(f"scheduler_needs_{thread}_{place}_{name}", value)
        rig.write("scheduler_advance", advance := random.getrandbits(1))
        await rig.step()
        assert rig.read("scheduler_round_ends") == (first == config.threads - 1)
        for thread, (lanes, count) in enumerate(zip(*schedule(config, first, windows), strict=True)):
            got = [rig.read(f"scheduler_lanes_{thread}_{place}") for place in range(config.thread_width)]
            expected = lanes + [0] * (config.thread_width - len(lanes))
            assert got == expected, f"thread {thread} got {got}, not {expected}, from {first} in {windows}"
            assert rig.read(f"scheduler_take_{thread}") == (1 << count) - 1
        first = (first + advance) % config.threads


def random_word(random: Random) -> int:
    """A random instruction word whose opcode is a branch's or a jump's, or one bit away from that."""
    opcode = random.choice((Opcode.BRANCH, Opcode.BRANCH, Opcode.JAL, Opcode.JALR))
    opcode ^= random.getrandbits(1) << random.randrange(7)
    rd, rs1 = (random.choice((*predictor.LINKS, *random.choices(range(32), k=3))) for _ in range(2))
    return random.getrandbits(32) & ~(0xFFF | 31 << 15) | opcode | rd << 7 | rs1 << 15


class Fetched(NamedTuple):
    thread: int
    pc: int
    words: list[int]


class Trainer:
    """Drives the predictor and its reference model with the same fetches and outcomes, from a reset."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._model = predictor.Predictor(threads=wires.config.threads, entries=wires.config.btb_entries)
        self._fetched: Fetched | None = None

    def cycle(self, code: dict[int, list[int]]) -> None:
        """`code` has the words of each block that may be fetched, or may have a jump resolved."""
        wires = self._wires
        followed = self._predict()
        resolved = self._resolve(code)
        valid = wires.chance(0.6)
        redirect = wires.chance(0.3)
        fetched = self._any_place(code)
        self._fetched = fetched if wires.chance(0.9) else None
        starting = [n for n in range(wires.config.threads) if n != fetched.thread and wires.chance(0.01)]
        wires.drive(
            "predictor_", resolved_valid=valid, redirect=redirect, starting=sum(1 << n for n in starting)
        )
        wires.drive("predictor_", read=bool(self._fetched), next_thread=fetched.thread, next_pc=fetched.pc)
        self._model.step(
            followed,
            resolved if valid else None,
            resolved.thread if redirect else None,
            starting,
            bool(self._fetched),
        )

    def _any_place(self, code: dict[int, list[int]]) -> Fetched:
        random = self._wires.random
        start = random.choice(list(code))
        pc = start + random.randrange(FETCH_WORDS) * INSTRUCTION_BYTES
        return Fetched(random.randrange(self._wires.config.threads), pc, code[start])

    def _predict(self) -> predictor.Outcome | None:
        """Checks the block that the last cycle looked up. Returns its prediction, if fetch follows that."""
        wires = self._wires
        follow = bool(self._fetched) and wires.chance(0.6)
        wires.drive("predictor_", follow=follow)
        if not self._fetched:
            return None
        expected = self._model.predict(*self._fetched)
        block = {"pc": self._fetched.pc, "words": pack(self._fetched.words, FIELDS.size)}
        wires.drive("predictor_", thread=self._fetched.thread, **block)
        last = expected.pc % FETCH_BYTES // INSTRUCTION_BYTES
        wires.expect("predictor_block_", last=last, taken=expected.taken, target=expected.target, **block)
        return expected if follow else None

    def _resolve(self, code: dict[int, list[int]]) -> predictor.Outcome:
        wires = self._wires
        thread, pc, words = self._any_place(code)
        word = words[pc % FETCH_BYTES // INSTRUCTION_BYTES]
        taken = word % 128 in (Opcode.JAL, Opcode.JALR) or wires.chance(0.5)
        target = wires.random.randrange(0, 1 << PC_BITS, INSTRUCTION_BYTES)
        fields = {
            f"instruction_{name}": word >> field.offset & (1 << field.width) - 1 for name, field in FIELDS
        }
        wires.drive("predictor_resolved_", thread=thread, pc=pc, taken=taken, target=target, **fields)
        return predictor.Outcome(thread, pc, word, taken, target)


@case(cycles=13_000, when=on_core, top=Choosers)
async def predictions_follow_the_model(rig: Rig[ScalarConfig]) -> None:
    """Fetches and outcomes come at random from a few blocks, whose addresses differ in one bit."""
    wires = Wires(rig)
    random = wires.random
    for _ in range(3):
        trainer = Trainer(wires)
        for _ in range(40):
            base = random.randrange(0, 1 << PC_BITS, FETCH_BYTES)
            starts = [base, base ^ FETCH_BYTES << random.randrange(PC_BITS - exact_log2(FETCH_BYTES))]
            code = {start: [random_word(random) for _ in range(FETCH_WORDS)] for start in starts}
            for _ in range(100):
                trainer.cycle(code)
                await wires.step()
        await rig.reset()
