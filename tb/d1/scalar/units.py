"""Constrained-random unit tests of the scalar core's branch predictor and issue scheduler.

Their choices change a program's timing but not its results, so lock-step comparison cannot check them. Here
each is driven alone, and compared with a reference model in every cycle.
"""

from itertools import accumulate
from random import Random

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


def lanes_taken(config: ScalarConfig, first: int, windows: list[list[Unit]]) -> list[list[int]]:
    """The scheduler's reference model: for each thread, the lanes to which its instructions issue.

    `first` is the thread with the highest priority, and `windows` gives the unit that each of a thread's
    ready instructions needs.
    """
    sizes, taken = pools(config), [[] for _ in windows]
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
            if fits:
                taken[thread].append(starts[pool] + used[pool])
            for name in (pool, "slots"):
                asked[name] += 1
                used[name] = min(sizes[name], used[name] + (fits or turn == 2))
    return taken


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
                rig.write(f"scheduler_units_{thread}_{place}", unit)
        rig.write("scheduler_advance", advance := random.getrandbits(1))
        await rig.step()
        assert rig.read("scheduler_round_ends") == (first == config.threads - 1)
        for thread, lanes in enumerate(lanes_taken(config, first, windows)):
            got = [rig.read(f"scheduler_lanes_{thread}_{place}") for place in range(config.thread_width)]
            expected = [1 << lane for lane in lanes] + [0] * (config.thread_width - len(lanes))
            assert got == expected, f"thread {thread} got {got}, not {expected}, from {first} in {windows}"
            assert rig.read(f"scheduler_take_{thread}") == (1 << len(lanes)) - 1
        first = (first + advance) % config.threads


def random_word(random: Random) -> int:
    """A random instruction word whose opcode is a branch's or a jump's, or one bit away from that."""
    opcode = random.choice((Opcode.BRANCH, Opcode.BRANCH, Opcode.JAL, Opcode.JALR))
    opcode ^= random.getrandbits(1) << random.randrange(7)
    rd, rs1 = (random.choice((*predictor.LINKS, *random.choices(range(32), k=3))) for _ in range(2))
    return random.getrandbits(32) & ~(0xFFF | 31 << 15) | opcode | rd << 7 | rs1 << 15


class Trainer:
    """Drives the predictor and its reference model with the same fetches and branch outcomes."""

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        self._rig = rig
        self._model = predictor.Predictor(threads=rig.config.threads, entries=rig.config.btb_entries)
        self._resolved: predictor.Outcome | None = None

    def resolve(self, thread: int, pc: int, word: int, taken: bool, target: int, valid: bool = True) -> None:
        """Presents a resolved instruction to the predictor, for the cycle that the next `fetch` runs."""
        self._resolved = (
            predictor.Outcome(thread, pc, predictor.kind_of(word), taken, target) if valid else None
        )
        fields = {
            f"instruction_{name}": word >> field.offset & (1 << field.width) - 1 for name, field in FIELDS
        }
        fields |= {"valid": valid, "thread": thread, "pc": pc, "taken": taken, "target": target}
        for name, value in fields.items():
            self._rig.write(f"predictor_resolved_{name}", value)

    async def reset(self) -> None:
        await self._rig.reset()
        self._model = predictor.Predictor(
            threads=self._rig.config.threads, entries=self._rig.config.btb_entries
        )

    async def fetch(self, thread: int, pc: int, words: list[int], follow: bool, flush: int) -> None:
        """Presents a fetched block for one cycle, and compares the prediction with the model's."""
        rig, expected = self._rig, self._model.predict(thread, pc, words)
        block = {"pc": pc, "words": pack(words, FIELDS.size)}
        for name, value in {**block, "thread": thread, "follow": follow, "flush": flush}.items():
            rig.write(f"predictor_{name}", value)
        await rig.step()
        block |= {"last": expected.pc % FETCH_BYTES // INSTRUCTION_BYTES, "taken": expected.taken}
        block |= {"target": expected.target} if expected.taken else {}
        got = {name: rig.read(f"predictor_block_{name}") for name in block}
        assert got == block, f"it predicted {got}, not {expected}"
        flushed = [thread for thread in range(rig.config.threads) if flush >> thread & 1]
        self._model.step(expected if follow else None, self._resolved, flushed)


@case(cycles=13_000, when=on_core, top=Choosers)
async def predictions_follow_the_model(rig: Rig[ScalarConfig]) -> None:
    """Fetches and outcomes come at random from a few blocks, whose addresses differ in one bit."""
    threads, random, trainer = rig.config.threads, rig.new_random(), Trainer(rig)

    def address() -> int:
        return random.randrange(0, 1 << PC_BITS, INSTRUCTION_BYTES)

    for number in range(120):
        if number % 40 == 39:
            await trainer.reset()
        base = address() & -FETCH_BYTES
        starts = [base, base ^ FETCH_BYTES << random.randrange(PC_BITS - exact_log2(FETCH_BYTES))]
        code = {start: [random_word(random) for _ in range(FETCH_WORDS)] for start in starts}
        for _ in range(100):
            (start, word), (fetched, first) = (
                (random.choice(starts), random.randrange(FETCH_WORDS)) for _ in range(2)
            )
            taken, valid, follow = (random.random() < 0.6 for _ in range(3))
            pc = start + word * INSTRUCTION_BYTES
            trainer.resolve(random.randrange(threads), pc, code[start][word], taken, address(), valid)
            flush = random.getrandbits(threads) & random.getrandbits(threads) & random.getrandbits(threads)
            pc = fetched + first * INSTRUCTION_BYTES
            await trainer.fetch(random.randrange(threads), pc, code[fetched], follow, flush)
