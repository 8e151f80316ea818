"""Unit tests of the port's control, each part against a cycle-exact model and over its fields' whole width.

The whole port's tests leave the high bits of a length at 0, and do not notice a needless wait.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from random import Random

from ....hw.common.axi import PAGE_BYTES
from ....hw.common.sram.protocol import ADDRESS_BITS
from ....hw.config import LINE_BYTES, DramConfig
from ....hw.d1.dma.packets import ROW_BITS
from ....hw.d1.dma.walker import Walker
from ....hw.d1.dram.bursts import BurstSplitter
from ....hw.d1.dram.jobs import JobQueue
from ....hw.d1.dram.ordering import PAGE_BITS, WriteTracker
from ....hw.d1.dram.top import ticket_bits
from ...kit import Beat, Rig, case
from ...kit.pins import Pins
from ...kit.side_by_side import SideBySide
from ..node.units.dma import ADDRESSES, any_size, check_the_walker, random_job

MOST_BURSTS = 12
"""A longer job is cut short by a reset."""


class DramUnits(SideBySide):
    """The top level for these tests."""

    def __init__(self, config: DramConfig) -> None:
        bits = ticket_bits(config)
        super().__init__(
            jobs=JobQueue(depth=config.jobs, ticket_bits=bits),
            splitter=BurstSplitter(ticket_bits=bits),
            tracker=WriteTracker(ticket_bits=bits),
            walker=Walker(),
        )


def is_small(config: DramConfig) -> bool:
    """Only then do the queue and the tickets fill and wrap many times in a short test."""
    return config.jobs <= 8 and config.lines <= 16


unit_case = partial(case, when=is_small, top=DramUnits)


@unit_case(cycles=2000)
async def the_queue_gives_each_job_twice(rig: Rig[DramConfig]) -> None:
    random, depth = rig.new_random(), rig.config.jobs
    source, sinks = rig.source("jobs_i"), [rig.sink(f"jobs_{name}") for name in ("issue", "serve")]
    ports = [rig.monitor(f"jobs_{name}") for name in ("i", "issue", "serve")]
    widths = {name: port.width for name, port in ports[0].stream.ports.items()}
    tickets: list[int] = []
    queued = 0
    for cycle in range(1500):
        if cycle % 100 == 0:
            source.idle, sinks[0].stall, sinks[1].stall = random.choices((0, 0.3, 0.8), k=3)
        if not source.pending:
            source.send({name: random.getrandbits(width) for name, width in widths.items()})
        queued_earlier = queued
        queued, issued, served = (len(port.beats) for port in ports)
        rig.write("jobs_ticket", ticket := random.getrandbits(ticket_bits(rig.config)))
        await rig.step()
        tickets += [ticket] * ports[0].transferred
        handshakes = {"i_ready": queued - served < depth, "empty": queued == served}
        handshakes |= {"issue_valid": issued < queued_earlier, "serve_valid": served < issued}
        Pins(rig, "jobs_").expect(handshakes)
    jobs = ports[0].beats
    fields = {
        "address": "job_source",
        "stride": "job_source_stride",
        "bytes": "job_bytes",
        "rows": "job_rows",
    }
    rows = [
        {name: job[field] for name, field in fields.items()} | {"ticket": ticket}
        for job, ticket in zip(jobs, tickets, strict=True)
    ]
    for port, expected in ((ports[1], rows), (ports[2], jobs)):
        assert port.beats and port.beats == expected[: len(port.beats)]


@unit_case(cycles=7000)
async def the_tracker_knows_which_writes_are_ahead_of_a_ticket(rig: Rig[DramConfig]) -> None:
    random, pins, tickets = rig.new_random(), Pins(rig, "tracker_"), 1 << ticket_bits(rig.config)
    started = finished = lowest = highest = 0
    for cycle in range(6000):
        # Long spells, in turn, of few writes in flight and of many.
        start = started - finished < tickets - 1 and random.random() < (0.7 if cycle % 600 < 100 else 0.3)
        finish = started > finished and random.random() < 0.5
        write_page, read_page = (_near(random, random.choice((lowest, highest))) for _ in range(2))
        ticket = started - any_size(random, ticket_bits(rig.config))
        pins.write(start=start, finish=finish, write_page=write_page, read_page=read_page)
        pins.write(ticket=ticket % tickets)
        await rig.step()
        pins.expect({"next_ticket": started, "pending": finished < ticket, "idle": started == finished})
        pins.expect({"in_range": lowest <= read_page <= highest})
        if start:
            pages = (write_page,) if started == finished else (write_page, lowest, highest)
            lowest, highest = min(pages), max(pages)
        started, finished = started + start, finished + finish


def _near(random: Random, page: int) -> int:
    """The same page, or one that differs from it first in any bit, so that each bit decides a comparison."""
    return page ^ any_size(random, PAGE_BITS)


def bursts_of(job: Beat) -> Iterator[Beat]:
    """The splitter's reference model."""
    for row in range(job["rows"] if job["bytes"] else 0):
        start = (job["address"] + row * job["stride"]) % ADDRESSES
        end = start + job["bytes"]
        for page in range(start // PAGE_BYTES, (end - 1) // PAGE_BYTES + 1):
            first = max(start, page * PAGE_BYTES) // LINE_BYTES
            last = (min(end, (page + 1) * PAGE_BYTES) - 1) // LINE_BYTES
            index = first % (PAGE_BYTES // LINE_BYTES)
            yield {"first_page": page % 2**PAGE_BITS, "first_index": index, "lines": last - first + 1}


def random_rows(random: Random, ticket_width: int) -> Beat:
    """Some are a little longer than a high power of two, and would end at once if that bit were lost."""
    job = random_job(random)
    rows = {"address": job["source"], "stride": job["source_stride"], "bytes": job["bytes"]}
    rows |= {"rows": job["rows"], "ticket": random.getrandbits(ticket_width)}
    if random.random() < 0.3:
        rows["bytes"] |= 1 << random.randrange(ADDRESS_BITS - 1)
    elif random.random() < 0.2:
        rows["rows"] |= 1 << random.randrange(ROW_BITS)
    return rows


@unit_case(cycles=15_000)
async def the_splitter_gives_each_burst_as_soon_as_it_is_in_order(rig: Rig[DramConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "splitter_")
    source, taken, given = rig.source("splitter_i"), rig.monitor("splitter_i"), rig.monitor("splitter_o")
    rig.sink("splitter_o")
    job: Beat = {}
    bursts: deque[Beat] = deque()
    ordered = endless = False
    for _ in range(12_000):
        if not source.pending:
            source.send(random_rows(random, ticket_bits(rig.config)))
        pending, in_range = random.random() < 0.7, random.random() < 0.5
        pins.write(pending=pending, in_range=in_range)
        given.reset()  # A write that begins may take a burst's `valid` away.
        await rig.step()
        pins.expect({"busy": bool(bursts), "o_valid": bool(bursts) and (ordered or not in_range)})
        if bursts:
            pins.expect({"i_ready": 0, "ticket": job["ticket"]} | {f"o_{k}": v for k, v in bursts[0].items()})
            ordered |= not pending
        else:
            is_fence = not pins["i_bytes"] * pins["i_rows"]
            pins.expect({"i_ready": not (is_fence and pending), "ticket": pins["i_ticket"]})
        if taken.transferred:
            job, ordered = taken.beats[-1], not pending
            bursts.extend(burst for _, burst in zip(range(MOST_BURSTS), bursts_of(job), strict=False))
            endless = len(bursts) == MOST_BURSTS
        if given.transferred:
            bursts.popleft()
            if endless and not bursts:
                await rig.reset()
    await rig.reset()


@unit_case(cycles=40_000)
async def the_walker_steps_through_any_addresses(rig: Rig[DramConfig]) -> None:
    await check_the_walker(rig)
