"""Repeats the batches of `noc_latencies.yaml` on the RTL, on the same cores and NoCs as on the card."""

import math
import warnings
from dataclasses import dataclass
from statistics import median

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....sim import metal
from ....sim.metal.build.headers import SOFTWARE
from ....sim.tools.errors import ToolError
from .card_latencies import LARGEST_SIZE, Entry, Mechanism, Memory, Pattern

GRID = (11, 10)
"""The cores that the measured card gave to programs."""
KERNEL = SOFTWARE / "kernels/timed_transfers.cpp"

_PAIRS = (Pattern.ONE_FROM_ONE, Pattern.ONE_TO_ONE)
_ROWS = (Pattern.ONE_TO_ROW, Pattern.ROW_TO_ROW)
_COLUMNS = (Pattern.ONE_TO_COLUMN, Pattern.COLUMN_TO_COLUMN)
_CROWDS = (Pattern.ALL_TO_ALL, Pattern.ALL_FROM_ALL, Pattern.ROW_TO_ROW, Pattern.COLUMN_TO_COLUMN)
"""The patterns in which several cores start transfers."""


@dataclass(frozen=True)
class Placement:
    """Where an entry's batch runs, in logical coordinates."""

    initiators: list[Place]
    peers: list[Place]
    """Row by row. For DRAM there are none."""
    repeats: int
    """An initiator's transfers with each peer in turn, or its multicasts, or its transfers with DRAM."""

    @property
    def grid(self) -> tuple[int, int]:
        """The least that has its cores."""
        cores = (*self.initiators, *self.peers)
        return 1 + max(x for x, _ in cores), 1 + max(y for _, y in cores)


def _rectangle(columns: int, rows: int) -> list[Place]:
    return [(x, y) for y in range(rows) for x in range(columns)]


def _place_in_l1(entry: Entry) -> tuple[list[Place], list[Place]]:
    """The initiators and the peers. The peers start at core (0, 0), unless there is only one."""
    if entry.pattern in _PAIRS:
        return [(0, 0)], [(0, 1) if entry.same_axis else (1, 1)]
    side = math.isqrt(entry.peers)
    is_square = side * side == entry.peers and side < GRID[1]
    if entry.pattern in _ROWS:
        area, (right, down) = _rectangle(GRID[0], 1), (0, 1)
    elif entry.pattern in _COLUMNS:
        area, (right, down) = _rectangle(1, GRID[1]), (1, 0)
    elif is_square:
        area, (right, down) = _rectangle(side, side), (side, 0)
    else:
        area, (right, down) = _rectangle(*GRID), (0, 0)
    inside = area if entry.pattern in _CROWDS else area[:1]
    outside = [(x + right, y + down) for x, y in inside]
    if entry.multicasts:
        return inside if entry.loopback else outside, area
    if entry.pattern in _CROWDS:
        return area, area
    return (outside, area) if entry.pattern is Pattern.ONE_TO_ALL and is_square else (inside, area[1:])


def place(entry: Entry) -> Placement | None:
    """None if the entry is not one that the known tests could have made on `GRID`."""
    multicasts = entry.multicasts
    if entry.noc or not entry.transfers or (multicasts and (entry.reads or entry.pattern in _PAIRS)):
        return None
    if entry.memory is not Memory.L1:
        initiators = _rectangle(*GRID) if entry.pattern in _CROWDS else [(0, 0)]
        return None if multicasts else Placement(initiators, [], entry.transfers)
    initiators, peers = _place_in_l1(entry)
    repeats, left_over = (entry.transfers, 0) if multicasts else divmod(entry.transfers, max(len(peers), 1))
    fits = all(x < GRID[0] and y < GRID[1] for x, y in initiators)
    has_its_peers = entry.pattern in _PAIRS or 1 < len(peers) == entry.peers
    is_skipped = multicasts and not entry.loopback and not set(initiators).isdisjoint(peers)
    if left_over or not fits or not has_its_peers or is_skipped:
        return None
    return Placement(initiators, peers, repeats)


def open_card(grid: tuple[int, int]) -> metal.Device:
    """With v0.67's accessors a page's size is no compile-time argument, so one kernel serves every size."""
    return metal.Device(grid, preset="blackhole", release="0.67", threads=1)


def _add_kernel(
    program: metal.Program,
    entry: Entry,
    placement: Placement,
    size: int,
    far_end: list[int],
    accessor: list[int],
) -> None:
    reads = entry.reads
    in_dram = entry.memory is not Memory.L1
    switches = {
        "reads": reads,
        "in_dram": in_dram,
        "multicasts": entry.multicasts,
        "linked": entry.mechanism is Mechanism.LINKED_MULTICAST,
        "loopback": entry.loopback,
        "stateful": entry.stateful,
        "one_peer": entry.memory is Memory.ONE_DRAM_BANK or len(placement.peers) == 1,
    }
    (program.reader if reads else program.writer)(
        KERNEL,
        placement.initiators,
        noc=int(reads and not in_dram),
        compile_args=accessor,
        named_args={"region_bytes": LARGEST_SIZE} | {name: int(on) for name, on in switches.items()},
        runtime_args=[placement.repeats, size, len(placement.peers), *far_end],
    )


def simulate(device: metal.Device, entry: Entry, placement: Placement, size: int) -> float:
    """The median of the initiators' cycles, as the file has it. It checks that the data arrived."""
    program = metal.Program()
    memory = program.circular_buffer(placement.initiators, index=0, pages=3, page_size=LARGEST_SIZE)
    source, target, result = (memory.address + region * LARGEST_SIZE for region in range(3))
    reads = entry.reads
    content = np.random.default_rng(size).bytes(size)
    senders = placement.peers if reads else placement.initiators
    receivers = placement.initiators if reads else placement.peers
    for core in senders:
        device.write_l1(core, source, content)
    for core in receivers:
        device.write_l1(core, target, bytes(size))

    banks = device.config.dram_banks
    with device.buffer(content * banks if reads else size * banks, page_size=size) as pages:
        places = [device.noc_coordinates(core) for core in placement.peers]
        far_end = [x + 256 * y for x, y in places] or [pages.address]
        _add_kernel(program, entry, placement, size, far_end, pages.accessor_args)
        with warnings.catch_warnings():
            # As on the card, the transfers overwrite each other.
            warnings.simplefilter("ignore", metal.DeviceWarning)
            device.run(program)
        arrived = [device.read_l1(core, target, size) for core in receivers] or [pages.read()[:size]]
    if any(each.tobytes() != content for each in arrived):
        raise ToolError(f"{entry.pattern.name} with transfers of {size} bytes gave wrong data")
    return median(int(device.read_l1(core, result, 4, np.uint32)[0]) for core in placement.initiators)
