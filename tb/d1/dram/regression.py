"""The DRAM port, against its model and cocotbext-axi's RAM."""

from itertools import pairwise, product

from ....hw.common.axi import PAGE_BYTES
from ....hw.common.sram.protocol import ADDRESS_BITS, Fault
from ....hw.config import LINE_BYTES, DramConfig
from ....hw.d1.dma.packets import RESPONSES, ROW_BITS, Packet
from ....hw.noc.router.faults import Cause
from ....sim.golden.d1.dram import Response
from ....sim.golden.d1.network import Message
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Rig, case
from ...kit.pins import Pins
from .bench import NORTH, SIDES, SOUTH, WEST, DramBench, corners

REGRESSION = (DramConfig(address_bits=28, jobs=4, lines=8, slots=4, read_ports=1), DramConfig())

DramRig = Rig[DramConfig]
LATENCY = 200
ADDRESSES = 1 << ADDRESS_BITS
ARENA = 3 * PAGE_BYTES


def has_many_pages(config: DramConfig) -> bool:
    return config.address_bits >= 20


def covers_the_latency(config: DramConfig) -> bool:
    return (
        has_many_pages(config) and config.lines >= 256 and config.jobs >= 64 and config.link_slots.most >= 4
    )


def faults(responses: list[Response]) -> list[Fault]:
    return [response.message.fault for response in responses]


def any_rectangle(bench: DramBench) -> Rectangle:
    sizes = (bench.columns, bench.rows)
    (x0, x1), (y0, y1) = (sorted(bench.random.choices(range(size), k=2)) for size in sizes)
    return Rectangle(x0, y0, x1, y1)


def queue_random(bench: DramBench, count: int) -> None:
    """Each link works on a few pages of its own, and reads what it has just written."""
    random, share = bench.random, bench.model.size // 4
    quarters = random.sample(range(4), len(SIDES))
    bases = [quarter * share + random.randrange(0, share - ARENA, PAGE_BYTES) for quarter in quarters]
    for base in bases:
        bench.fill(base, ARENA)
        for offset in (random.randrange(ARENA), PAGE_BYTES + random.randint(-500, 500)):
            bench.damage(base + offset)
    being_read: set[int] = set()
    for _ in range(count):
        side, draw = random.randrange(len(SIDES)), random.random()
        length = random.randrange(random.choice((2, LINE_BYTES, 200, 500)))
        rows, stride = random.choice((0, 1, 1, 1, 2, 3, 5)), random.randrange(1000)
        extent = max(rows - 1, 0) * stride + length
        near = random.choice((PAGE_BYTES, random.randrange(ARENA)))
        first = bases[side] + min(max(near + random.randint(-extent - 64, 64), 0), ARENA - extent - 1)
        lines = set(range(first // LINE_BYTES, (first + extent) // LINE_BYTES + 1))
        if draw < 0.6 and not lines & being_read:
            bench.write(side, first, length, unreadable_from=random.randrange(3) if draw < 0.05 else -1)
        if draw > 0.3:
            being_read |= lines
            step = random.randrange(ADDRESSES // max(rows, 1) - length)
            local = {"local": random.randrange(ADDRESSES - rows * step - length), "local_stride": step}
            if not rows:
                length = random.getrandbits(ADDRESS_BITS)
            elif not length:
                rows = random.getrandbits(ROW_BITS)
            to = any_rectangle(bench) if random.random() < 0.3 else None
            bench.read(side, first, length, to=to, rows=rows, remote_stride=stride, **local)


@case(cycles=600)
async def showcase(rig: DramRig) -> None:
    """A line is pushed, and pulled back. Then come unaligned rows, and a multicast."""
    bench = DramBench(rig, stall=0)
    bench.fill(0, 1024)
    with rig.in_view():
        bench.send(WEST, (0, 1), Message(Packet.WRITE, 0x100, 2**LINE_BYTES - 1, last=1, data=42))
        await rig.drain()
        bench.read(WEST, 0x100, LINE_BYTES, local=0x2000)
        await rig.drain()
        await rig.step(4)
    bench.write(NORTH, 0x205, 150)
    bench.read(NORTH, 0x200, 100, local=0x2013, rows=3, local_stride=100, remote_stride=128)
    bench.read(SOUTH, 0, 256, to=Rectangle(0, 0, 1, 2), local=0x3000)
    await bench.settle()


@case(cycles=60_000, when=has_many_pages)
async def any_transfers_from_anywhere_match_the_model(rig: DramRig) -> None:
    bench = DramBench(rig)
    random = bench.random
    for _ in range(16):
        rows = random.randint(3, 254)
        bench.place(columns=random.randint(1, 254), rows=rows, y=random.randint(1, rows - 2))
        bench.memory.latency = random.choice((0, 5, 30))
        bench.memory.stall = {name: random.choice((0, 0.2, 0.6)) for name in bench.memory.stall}
        bench.receivers[WEST].stall = random.choice((0, 0.3, 0.7))
        queue_random(bench, 30)
        for side, onward in ((WEST, NORTH), (NORTH, SOUTH)):
            bench.carry(side, onward)
        await bench.settle()
        for side, onward in ((WEST, SOUTH), (SOUTH, NORTH)):
            bench.carry(side, onward)
        await bench.settle()


@case(cycles=20_000)
async def a_row_may_start_and_end_anywhere_in_a_line(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    bench.fill(0, 512)
    for remote, local, length in product((0, 1, 31, 63), (0, 1, 32, 63), (1, 2, 33, 63, 64, 65, 128)):
        bench.read(WEST, remote, length, local=local, rows=2, remote_stride=192, local_stride=320)
    await bench.settle()


@case(cycles=3000, when=lambda config: config.address_bits < ADDRESS_BITS)
async def lines_beyond_the_memory_are_refused_and_stay_off_the_bus(rig: DramRig) -> None:
    bench = DramBench(rig)
    end, fine, beyond = bench.model.size, Fault.NONE, Fault.OUT_OF_RANGE
    bench.fill(0, 128)
    assert faults(bench.write(WEST, end - 100, 100)) == [fine]
    assert faults(bench.write(WEST, end - 1, 2)) == [beyond]
    assert faults(bench.write(WEST, end, 0)) == [fine]
    assert faults(bench.read(WEST, end - 128, 128)) == [fine, fine]
    assert faults(bench.read(WEST, end - 128, 129, to=Rectangle(0, 0, 1, 2))) == [fine, fine, beyond]
    assert faults(bench.read(WEST, end, 0)) == [fine]
    for bit in range(rig.config.address_bits, ADDRESS_BITS):
        assert faults(bench.write(WEST, 1 << bit, 65)) == [beyond, beyond]
        assert faults(bench.read(WEST, (1 << bit) + bench.random.randrange(end), 1)) == [beyond]
        assert faults(bench.read(WEST, 0, 8, rows=2, remote_stride=1 << bit)) == [fine, beyond]
    await bench.settle()


@case(cycles=3000)
async def each_axi_error_is_reported_to_the_requester(rig: DramRig) -> None:
    bench = DramBench(rig)
    bench.fill(0, 1024)
    for address, fault in ((128, Fault.UNCORRECTABLE), (704, Fault.OUT_OF_RANGE)):
        bench.damage(address)
        assert faults(bench.write(SOUTH, address - 64, 192)) == [fault, Fault.NONE]
        assert faults(bench.read(SOUTH, address - 64, 64)) == [Fault.NONE]
        assert faults(bench.read(SOUTH, address + 63, 64)) == [fault]
        responses = bench.read(SOUTH, address - 64, 192, to=Rectangle(0, 0, 1, 0))
        assert faults(responses) == [Fault.NONE, fault, fault] and responses[-1].nodes.y0 == 2
    await bench.settle()


@case(cycles=3000, when=has_many_pages)
async def a_read_waits_only_for_earlier_writes_near_it_and_a_fence_for_all(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    for page, length, waits in ((4, 8, False), (5, 8, True), (7, 8, True), (8, 8, False), (0, 0, True)):
        bench.memory.stall["b"] = 1
        await rig.step()
        for written in (5, 7):
            bench.write(WEST, written * PAGE_BYTES, 8)
        bench.read(WEST, page * PAGE_BYTES, length)
        await rig.step(40)
        assert bench.board.pending == 2 + waits, f"a read of {length} bytes of page {page}"
        bench.memory.stall["b"] = 0
        await bench.settle()


@case(cycles=30_000, when=has_many_pages)
async def writes_pass_a_full_queue_of_reads(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    config = rig.config
    bench.memory.stall["r"] = 1
    bench.read(WEST, 0, (config.lines + 2 * PAGE_BYTES // LINE_BYTES) * LINE_BYTES)
    for _ in range(config.jobs):
        bench.read(WEST, 0, 8)
    reads = bench.board.pending
    bench.write(WEST, bench.model.size - 200, 200)
    await rig.until(lambda: bench.board.pending == reads)
    await rig.step(config.lines // 64 + 10)
    in_flight = sum(map(len, bench.axi.reads)) // LINE_BYTES
    assert config.lines <= in_flight < config.lines + 64, f"{in_flight} lines are in flight"
    bench.memory.stall["r"] = 0
    await bench.settle()


async def rate(bench: DramBench, cycles: list[int]) -> float:
    """Runs what has been queued. Returns the share of cycles with a beat, from the first to the last."""
    cycles.clear()
    await bench.settle()
    return len(cycles) / (cycles[-1] - cycles[0] + 1)


@case(cycles=12_000, when=covers_the_latency)
async def it_moves_a_line_a_cycle_behind_a_long_latency(rig: DramRig) -> dict[str, float]:
    bench = DramBench(rig, stall=0)
    bench.memory.latency = LATENCY
    rates = {}
    for length, rows, jobs in ((8192, 1, 6), (256, 1, 120), (256, 16, 9), (64, 64, 9)):
        for job in range(jobs):
            shape = {"rows": rows, "remote_stride": 1536, "local_stride": length}
            bench.read(job % len(SIDES), job * 5 * LINE_BYTES, length, to=None, **shape)
        rates[f"pulls_of_{rows}x{length}_bytes"] = await rate(bench, bench.responses.cycles)
    for page in range(120):
        bench.write(page % len(SIDES), page * PAGE_BYTES, 256)
    rates["pushes"] = await rate(bench, bench.axi.monitors["w"].cycles)
    # A job whose rows are single lines leaves a gap of one cycle after it.
    assert rates == dict.fromkeys(rates, 1) | {"pulls_of_64x64_bytes": 9 * 64 / (9 * 65 - 1)}
    return rates


@case(cycles=5000, when=lambda config: config.lines <= 16 and has_many_pages(config))
async def no_more_than_its_lines_are_in_flight_either_way(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    config, top = rig.config, bench.model.size - PAGE_BYTES
    for length in (LINE_BYTES, 3 * LINE_BYTES):
        bench.memory.stall |= {"r": 1, "b": 1}
        await rig.step()
        bench.read(WEST, 0, length, rows=config.lines + 2, remote_stride=4 * LINE_BYTES)
        bench.write(WEST, top, (config.lines + 2) * LINE_BYTES)
        await rig.step(60)
        assert len(bench.axi.reads) == -(-config.lines * LINE_BYTES // length)
        assert len(bench.axi.writes) == config.lines
        bench.memory.stall |= {"r": 0, "b": 0}
        await bench.settle()


@case(cycles=3000, when=lambda config: config.link_slots.most >= 4 and config.lines >= 8)
async def data_and_answers_take_turns(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    bench.receivers[WEST].stall = 0.8
    bench.read(WEST, 0, 48 * LINE_BYTES)
    for _ in range(48):
        bench.write(WEST, 63 * LINE_BYTES, 8)
    await bench.settle()
    kinds = [Message.decode(flit["header"], 0).kind for flit in bench.responses.beats]
    assert all(one != other for one, other in pairwise(kinds[20:76])), f"they came as {kinds}"


@case(cycles=5000)
async def strays_are_dropped_even_while_its_responses_are_blocked(rig: DramRig) -> None:
    bench = DramBench(rig)
    bench.receivers[WEST].blocked = {RESPONSES}
    bench.read(WEST, 0, 2048)
    for kind in list(Packet) * 4:
        stray = Message(kind, mask=1, last=1, data=1)
        bench.send(NORTH, (0, 0), stray, channel=RESPONSES)
        if kind not in (Packet.READ, Packet.WRITE):
            bench.send(NORTH, (0, 0), stray)
    await rig.until(lambda: bench.senders[NORTH].settled)
    bench.receivers[WEST].blocked = set()
    await bench.settle()

    outside = Rectangle.at((bench.columns + 1, bench.y))
    bench.senders[WEST].send({"source_x": 1, "source_y": 1} | corners("dest", outside))
    await bench.settle()
    Pins(rig, "router_fault_").expect({"cause": Cause.OUTSIDE, "source_x": 1} | corners("dest", outside))


@case(cycles=10_000, when=has_many_pages)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: DramRig) -> None:
    bench = DramBench(rig)
    for _ in range(3):
        queue_random(bench, 20)
        await rig.step(bench.random.randint(20, 60))
        await bench.reset()
        await rig.step()
        assert rig.read("idle")
    queue_random(bench, 20)
    await bench.settle()
