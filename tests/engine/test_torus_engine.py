"""Workers, DRAM banks and vacant places together on the two tori, in the native engine."""

from dataclasses import replace

import numpy as np
import pytest

from dojix.hw.config import TensixNocConfig
from dojix.hw.stimulus.torus_worker import SCRIPT_ROWS
from dojix.hw.tensix.faults import Cause
from dojix.hw.tensix.noc_ports import BARRIERS, Op, noc_address
from dojix.sim.tools.errors import CycleLimitError, UsageError
from dojix.sim.torus import DEFAULT_BANK, Command, Torus

BANK, VACANT, HERE = (1, 1), (2, 0), (0, 0)
MEMORY_BYTES = 1 << 31  # Half of what the bank can address, so that the other half gives DECERR.

SLOT = 256
SOURCE, READ, WRITTEN, BROADCAST, COUNTERS = (region * 0x10000 for region in range(5))
SUM, TICKET, ARRIVED = (COUNTERS + 4 * word for word in range(3))


def small_torus(**options):
    memory = replace(DEFAULT_BANK, size=MEMORY_BYTES)
    return Torus(3, 3, banks=[BANK], vacant=[VACANT], memory=memory, **{"threads": 1} | options)


@pytest.fixture
def torus():
    with small_torus() as torus:
        yield torus


def everywhere(torus, noc, address, **fields):
    """A multicast's fields, for the whole torus."""
    start, end = ((0, 0), (torus.columns - 1, torus.rows - 1))[:: -1 if noc else 1]
    dests = len(torus.workers) - (not fields.get("loopback"))
    return dict(
        noc=noc, remote=noc_address(*end, address, start=start), multicast=True, num_dests=dests, **fields
    )


def all_to_all(torus):
    """Each worker reads, writes and adds to every other, multicasts on both NoCs and draws a ticket."""
    rng, workers = np.random.default_rng(1), torus.workers
    places = workers + torus.banks
    memories = {place: np.zeros(COUNTERS, np.uint8) for place in places}
    for place, memory in memories.items():
        memory[:READ] = rng.integers(1, 256, READ)
        torus.load(place, 0, memory)

    def span(slot, size=SLOT):
        offset = int(rng.integers(size // 2))
        return slot + offset, int(rng.integers(1, size - offset + 1))

    def expect(source, start, target, end, length):
        memories[target][end : end + length] = memories[source][start : start + length]

    scripts, sums = {}, dict.fromkeys(workers, 0)
    for ours, worker in enumerate(workers):
        commands = []
        for theirs, far in enumerate(places):
            step = 64 if far in torus.banks else 16
            for op, region, slot in ((Op.READ, READ, theirs), (Op.WRITE, WRITTEN, ours)):
                end, length = span(region + slot * SLOT)
                start = SOURCE + step * int(rng.integers(500)) + end % step
                local, remote = (end, start) if op is Op.READ else (start, end)
                commands.append(Command(op, rng.integers(2), local, noc_address(*far, remote), length))
                source, target = (far, worker) if op is Op.READ else (worker, far)
                expect(source, start, target, end, length)
            if far in sums:
                value = int(rng.integers(1 << 32))
                commands.append(
                    Command(Op.INCREMENT, rng.integers(2), 0, noc_address(*far, SUM), value=value)
                )
                sums[far] += value
        for noc in (0, 1):
            end, length = span(BROADCAST + ours * SLOT + noc * SLOT // 2, SLOT // 2)
            start, loopback = SOURCE + ours * SLOT + end % 16, bool(rng.integers(2))
            commands.append(
                Command(
                    Op.WRITE, local=start, length=length, **everywhere(torus, noc, end, loopback=loopback)
                )
            )
            for target in workers:
                if loopback or target != worker:
                    expect(worker, start, target, end, length)
        rng.shuffle(commands)
        ticket = Command(Op.INCREMENT, ours % 2, remote=noc_address(*workers[0], TICKET), value=1, fetch=True)
        arrive = Command(Op.INCREMENT, value=1, **everywhere(torus, ours % 2, ARRIVED, loopback=True))
        wait = Command(Op.SEMAPHORE_WAIT, local=ARRIVED, value=len(workers))
        barriers = [Command(op, noc) for op in BARRIERS for noc in (0, 1)]
        scripts[worker] = [[*commands[::2], *barriers, ticket], [*commands[1::2], arrive, wait, *barriers]]

    responses = torus.run(scripts)
    for place, memory in memories.items():
        assert np.array_equal(torus.read(place, 0, COUNTERS), memory), place
    for worker in workers:
        assert torus.take_fault(worker) == (Cause.NONE, 0), worker
        assert not any(log["cause"].any() for log in responses[worker])
        total, _, arrived = torus.read(worker, COUNTERS, 12).view("<u4")
        assert (total, arrived) == (sums[worker] % 2**32, len(workers)), worker
    assert sorted(responses[worker][0]["value"][-1] for worker in workers) == list(range(len(workers)))
    return [log.tobytes() for worker in workers for log in responses[worker]], torus.engine.cycle


def test_all_to_all_is_exact_and_the_same_with_threads_and_skipping():
    results = []
    for threads, skip_idle in ((1, False), (1, True), (2, True)):
        with small_torus(threads=threads, skip_idle=skip_idle) as torus:
            results.append(all_to_all(torus))
            assert (torus.engine.node_cycles < 9 * torus.engine.cycle) == skip_idle
    assert results[0] == results[1] == results[2]


@pytest.mark.soak
def test_all_to_all_on_blackholes_torus():
    banks = [(x, y) for x in (0, 9) for y in (0, 3, 6, 9)]
    others = [(x, y) for x in range(17) for y in range(12) if x in (0, 8, 9) or y < 2]
    vacant = [place for place in others if place not in banks]
    with Torus(17, 12, banks=banks, vacant=vacant, config=TensixNocConfig(hop_cycles=9), threads=1) as torus:
        assert len(torus.workers) == 140
        all_to_all(torus)


@pytest.mark.parametrize("noc", [0, 1])
def test_a_long_read_of_dram_sees_the_write_just_before_it(torus, noc):
    content, remote = np.random.default_rng(2).bytes(20_001), noc_address(*BANK, MEMORY_BYTES - 0x8000 + 23)
    torus.load(HERE, 7, content)
    write, read = Command(Op.WRITE, noc, 7, remote, 20_001), Command(Op.READ, noc, READ + 23, remote, 20_001)
    torus.run({HERE: [[write, Command(Op.WRITES_FLUSHED, noc), read, Command(Op.READ_BARRIER, noc)]]})
    assert torus.read(HERE, READ + 22, 20_003).tobytes() == b"\0" + content + b"\0"


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize(
    ("op", "place", "address", "cause"),
    [
        (Op.READ, BANK, 64, Cause.NONE),
        (Op.READ, BANK, 16, Cause.INCONGRUENT),
        (Op.WRITE, BANK, 16, Cause.NONE),
        (Op.INCREMENT, BANK, 0, Cause.NO_SUCH_ADDRESS),
        *(
            (op, *rest)
            for op in (Op.READ, Op.WRITE)
            for rest in (
                (BANK, MEMORY_BYTES - 192, Cause.NONE),
                (BANK, MEMORY_BYTES - 128, Cause.BUS_ERROR),
                (BANK, 1 << 32, Cause.NO_SUCH_ADDRESS),
                (VACANT, 0, Cause.NO_SUCH_NODE),
            )
        ),
        (Op.SWAP, VACANT, 0, Cause.NO_SUCH_NODE),
    ],
)
def test_a_far_error_is_the_initiators_fault(torus, noc, op, place, address, cause):
    command = Command(op, noc, 0, noc_address(*place, address), 192)
    torus.run({HERE: [[command, *(Command(barrier, noc) for barrier in BARRIERS)]]})
    found, where = torus.take_fault(HERE)
    assert found is cause
    assert where in (range(command.remote, command.remote + 192) if cause is not Cause.NONE else [0])
    all_to_all(torus)


def test_a_place_with_no_l1_does_not_count_as_a_multicasts_receiver(torus):
    command = Command(Op.WRITE, length=200, **everywhere(torus, 0, 0))
    for dests, cause in ((6, Cause.NONE), (7, Cause.MULTICAST_COUNT), (8, Cause.MULTICAST_COUNT)):
        torus.run({HERE: [[replace(command, num_dests=dests), Command(Op.WRITE_BARRIER)]]})
        assert torus.take_fault(HERE)[0] is cause


def test_a_script_that_cannot_finish_is_named(torus):
    with pytest.raises(CycleLimitError, match=r"client 1 of \(0, 0\).*command 0, SEMAPHORE_WAIT"):
        torus.run({HERE: [[], [Command(Op.SEMAPHORE_WAIT, value=1)]]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda torus: Torus(65, 1), "1 to 64"),
        (lambda torus: Torus(2, 2, banks=[(2, 0)]), "not in a torus"),
        (lambda torus: Torus(2, 2, banks=[HERE], vacant=[HERE]), "twice"),
        (lambda torus: torus.load(VACANT, 0, b"a"), "no worker"),
        (lambda torus: torus.read(HERE, torus.config.l1_size, 1), "not in an SRAM"),
        (lambda torus: torus.read(BANK, MEMORY_BYTES, 1), "not in a memory"),
        (lambda torus: torus.run({HERE: [[]] * 3}), "2 clients"),
        (lambda torus: torus.run({HERE: [[Command(Op.READ, noc=2)]]}), "noc must be"),
        (lambda torus: torus.run({HERE: [[Command(Op.READ)] * (SCRIPT_ROWS + 1)]}), "commands in all"),
    ],
)
def test_wrong_calls_are_refused(torus, call, message):
    with pytest.raises(UsageError, match=message):
        call(torus)
