"""A constrained-random unit test of the table that keeps scalar accesses behind vector ones."""

from collections import Counter, deque
from random import Random
from typing import NamedTuple

from .....hw.config import NodeConfig
from .....hw.d1.memory_order import ENTRIES, PORTS, PROBE, SEQUENCE_BITS, AccessTable
from .....hw.d1.scalar.ports import DISPATCH_WIDTH
from ....kit import Rig, case
from ....kit.pins import Pins
from ....kit.side_by_side import SideBySide

LINE_BITS = PROBE["line"].width
LINES = 1 << LINE_BITS


class LoneTable(SideBySide):
    """The top level for this test."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(table=AccessTable())


class Access(NamedTuple):
    port: str
    first: int
    last: int
    has_entry: bool


class Model:
    """The unfinished accesses of each port, oldest first."""

    def __init__(self) -> None:
        self.ports: dict[str, deque[Access]] = {port: deque() for port in PORTS.members}
        self.overflowed = False

    @property
    def entries(self) -> list[Access]:
        return [access for queue in self.ports.values() for access in queue if access.has_entry]

    def conflicts(self, line: int, writes: bool, arriving: list[Access]) -> bool:
        overlapping = [access for access in self.entries if access.first <= line <= access.last]
        return self.overflowed or any(writes or access.port == "store" for access in overlapping + arriving)

    def is_clear_for(self, writes: bool, arriving: list[Access]) -> bool:
        """Whether there is nothing that such a probe could conflict with, at any line."""
        return not self.overflowed and not any(
            writes or each.port == "store" for each in self.entries + arriving
        )

    def step(self, arriving: list[Access], finished: list[str], empty: bool) -> None:
        for port in finished:
            self.ports[port].popleft()
        if empty:
            self.__init__()
        for access in arriving:
            self.ports[access.port].append(access)
            self.overflowed |= not access.has_entry


def random_span(random: Random) -> tuple[int, int]:
    """Short enough that most probes of one miss the others, and often across a high power of two."""
    boundary = random.getrandbits(LINE_BITS) & -(1 << random.choice((0, 0, random.randrange(LINE_BITS))))
    before, after = (random.getrandbits(random.randrange(LINE_BITS - 6)) for _ in range(2))
    return max(boundary - before, 0), min(boundary + after, LINES - 1)


def random_line(random: Random, accesses: list[Access]) -> int:
    """An end of an access, the line beside it, or a line that differs from it in one bit."""
    if not accesses:
        return random.getrandbits(LINE_BITS)
    access = random.choice(accesses)
    end = random.choice((access.first, access.last))
    return random.choice((end, end - 1, end + 1, end ^ 1 << random.randrange(LINE_BITS))) % LINES


@case(cycles=41_000, top=LoneTable)
async def a_probe_conflicts_exactly_with_the_accesses_that_are_unfinished(rig: Rig[NodeConfig]) -> None:
    """The table is kept nearly full, as its last entries are used only then, and now and then overflows.

    In quiet spells it drains, and probes then pass with no search. The model follows a cycle behind.
    """
    random, model = rig.new_random(), Model()
    lanes = [Pins(rig, f"table_progress_arriving_{lane}_") for lane in range(DISPATCH_WIDTH)]
    progress, probe = Pins(rig, "table_progress_"), Pins(rig, "table_probe_")
    behind = Model()
    gone: deque[Access] = deque(maxlen=4)
    last: tuple[list[Access], list[str], bool] = ([], [], False)
    may_pass = {False: True, True: True}  # By whether the probe writes.
    cleared = False
    line, writes = 0, False
    passes: Counter[str] = Counter()
    for cycle in range(40_000):
        arriving: list[Access] = []
        rate = 0.01 if cycle % 4000 > 3000 else random.choice((0.02, 0.1, 0.5))
        for lane in lanes:
            port, (first, last_line) = random.choice(list(model.ports)), random_span(random)
            has_entry = len(model.entries) + len(arriving) < ENTRIES
            has_number = len(model.ports[port]) + DISPATCH_WIDTH < 1 << SEQUENCE_BITS
            arrives = random.random() < rate * (1 if has_entry else 0.005) and has_number
            arrives &= not cleared  # The scalar core dispatches no access while one of its own is under way.
            ports = {f"port_{name}": arrives and name == port for name in model.ports}
            lane.write(span_first=first, span_last=last_line, **ports)
            arriving += [Access(port, first, last_line, has_entry)] * arrives
        finished = [port for port, queue in model.ports.items() if queue and random.random() < 0.06]
        empty = random.random() < (0.1 if model.overflowed else 0.0005)
        progress.write(empty=empty, **{f"finished_{port}": port in finished for port in model.ports})
        dispatching = bool(arriving) or random.random() < 0.1
        # Changing a probe that waits breaks the protocol, but tries far more lines. An access that has just
        # arrived is compared with the same probe a cycle later, so then it must hold.
        if not cleared and not last[0]:
            line, writes = random_line(random, [*behind.entries, *gone]), random.random() < 0.7
        valid = cleared or random.random() < 0.97
        expected = valid and not cleared and (dispatching or not may_pass[writes])
        taken = valid and not expected and random.random() < 0.8
        probe.write(valid=valid, line=line, writes=writes)
        rig.write("table_dispatching", dispatching)
        rig.write("table_taken", taken)
        await rig.step()

        assert rig.read("table_conflict") == expected, f"line {line:#x} among {behind.entries}"
        assert rig.read("table_idle") == may_pass[True]
        if valid and not expected and not cleared:
            assert model.is_clear_for(writes, arriving), f"it passed {model.entries} with no search"
        passes["searched" if cleared else "at once"] += taken
        found = expected and behind.conflicts(line, writes, arriving + last[0])
        cleared = valid and not taken and not found
        may_pass = {kind: not dispatching and behind.is_clear_for(kind, last[0]) for kind in may_pass}
        gone.extend(behind.entries if last[2] else (behind.ports[port][0] for port in last[1]))
        behind.step(*last)
        last = arriving, finished, empty
        model.step(*last)
    assert min(passes["searched"], passes["at once"]) > 1000, passes
