"""The DRAM endpoint, against its model and cocotbext-axi's RAM."""

from itertools import product

from ....hw.common.axi import PAGE_BYTES
from ....hw.config import LINE_BYTES, TensixDramConfig
from ....hw.tensix.dram.top import WRITES_PER_BURST
from ....hw.tensix.torus.packet import (
    CHANNELS,
    CLASSES,
    L1_ADDRESS_BITS,
    REMOTE_ADDRESS_BITS,
    RESPONSE,
    Kind,
    Status,
)
from ....sim.golden.tensix.dram import Packet
from ....sim.golden.tensix.torus import Torus
from ...kit import Rig, case
from ..torus.lone_routers import LoneRouters, try_every_rule
from .bench import HERE, PEERS, DramBench, corners, fields

REGRESSION = (TensixDramConfig(address_bits=24, bursts=2, pooled_links=False), TensixDramConfig(hop_cycles=9))

DramRig = Rig[TensixDramConfig]
ATOMICS = (Kind.INCREMENT, Kind.SWAP, Kind.COMPARE_SWAP)


def statuses(responses: list[Packet]) -> list[Status]:
    return [response.status for response in responses]


def has_many_pages(config: TensixDramConfig) -> bool:
    return config.address_bits >= 20


def queue_random(bench: DramBench, count: int) -> None:
    """Each NoC works on a few pages at either end of its own half of the bank, so accesses often collide."""
    rng, half = bench.rig.rng, bench.model.size // 2
    span = min(half, 3 * PAGE_BYTES)
    arenas = [(noc, noc * half + offset) for noc in (0, 1) for offset in (0, half - span)]
    for _, base in arenas:
        bench.fill(base, span)
        bench.model.broken.update((base + rng.integers(span, size=3)) // LINE_BYTES)
    for _ in range(count):
        noc, base = arenas[rng.integers(len(arenas))]
        length = int(rng.integers(1, rng.choice([LINE_BYTES, 300, 900])))
        near = rng.choice([0, PAGE_BYTES, PAGE_BYTES, span, int(rng.integers(span))])
        address = base + int(min(max(near + rng.integers(-length - 64, 64), 0), span - length))
        peer, draw = int(rng.integers(len(PEERS))), rng.random()
        if draw < 0.45:
            bench.read(noc, address, length, skew=16 * (draw < 0.04), peer=peer)
        elif draw < 0.96:
            bench.write(noc, address, length, multicast=draw > 0.9, peer=peer)
        else:
            bench.send(noc, Packet(kind=ATOMICS[peer], address=address & ~3, length=4), PEERS[peer])


@case(cycles=400)
async def showcase(rig: DramRig) -> None:
    """A line is written, and read back. Then come longer transfers that are not aligned, on both NoCs."""
    bench = DramBench(rig, stall=0)
    bench.fill(0, 1024)
    with rig.in_view():
        line = (42).to_bytes(LINE_BYTES, "little")
        bench.send(0, Packet(kind=Kind.WRITE, address=0x100, length=LINE_BYTES, last=True, data=line))
        await rig.drain()
        bench.read(0, 0x100, LINE_BYTES)
        await rig.drain()
        await rig.step(4)

    bench.write(0, 0x30, 200)
    bench.read(0, 0x10, 300)
    bench.read(1, 0x200, 256)
    bench.read(1, 0x200, 64, skew=16)
    await bench.settle()


@case(cycles=40_000)
async def random_traffic_matches_the_model(rig: DramRig) -> None:
    bench = DramBench(rig)
    for slow in ("", "aw", "w", "b", "ar", "r"):
        bench.memory.stall = {name: 0.8 if name == slow else 0.2 for name in bench.memory.stall}
        queue_random(bench, 35)
        await bench.settle()
    errors = {beat["resp"] for name in "rb" for beat in bench.axi.monitors[name].beats}
    assert len(errors) > 1, "no access failed"


@case(cycles=5000, when=has_many_pages)
async def a_read_is_cut_only_at_page_boundaries(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    bench.fill(0, 4 * PAGE_BYTES)
    for address, length in ((PAGE_BYTES - 1, 2), (0, PAGE_BYTES), (PAGE_BYTES - 80, 2 * PAGE_BYTES + 81)):
        bench.read(0, address, length)
    await bench.settle()
    assert [beat["len"] + 1 for beat in bench.axi.monitors["ar"].beats] == [1, 1, 64, 2, 64, 64, 1]


@case(cycles=3000)
async def each_refusal_has_a_near_miss(rig: DramRig) -> None:
    bench = DramBench(rig)
    size, ok, nowhere = bench.model.size, Status.OK, Status.NO_ADDRESS
    bench.fill(0, 256)
    bench.fill(size - 256, 256)
    for noc in (0, 1):
        assert statuses(bench.read(noc, 16, 32)) == statuses(bench.read(noc, 16, 0)) == [ok]
        for skew in (1, 16, 32):
            assert statuses(bench.read(noc, 16, 32, skew=skew)) == [Status.INCONGRUENT]
        assert statuses(bench.read(noc, size - 40, 40)) == statuses(bench.write(noc, size - 70, 70)) == [ok]
        assert statuses(bench.read(noc, size - 40, 41)) == [nowhere]
        assert statuses(bench.read(noc, size - 64, (1 << L1_ADDRESS_BITS) - 1)) == [nowhere]
        for bit in range(rig.config.address_bits, REMOTE_ADDRESS_BITS):
            assert statuses(bench.read(noc, 1 << bit, 8) + bench.write(noc, 1 << bit, 8)) == [nowhere] * 2
        assert statuses(bench.send(noc, Packet(kind=Kind.WRITE, address=1, length=64))) == [nowhere]
        for kind in ATOMICS:
            assert statuses(bench.send(noc, Packet(kind=kind, address=0, length=4))) == [nowhere]
        assert statuses(bench.write(noc, 0, 256, multicast=True)) == [Status.PASSED_OVER]
        await bench.settle()


@case(cycles=2000)
async def a_bus_error_spoils_only_its_own_line(rig: DramRig) -> None:
    bench = DramBench(rig)
    bench.fill(0, 256)
    bench.model.broken.add(1)
    for noc in (0, 1) * 4:
        assert statuses(bench.write(noc, 0, 192)) == [Status.BUS_ERROR, Status.OK]
        assert statuses(bench.read(noc, 0, 192)) == [Status.OK, Status.BUS_ERROR, Status.OK]
        await bench.settle()


@case(cycles=2000)
async def an_ack_and_a_read_of_the_same_page_wait_for_b(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    bench.memory.stall["b"] = 1
    bench.write(0, 0, 128)
    bench.write(0, 128, 64, multicast=True)
    await rig.step(40)
    bench.read(1, 64, 64)
    await rig.step(60)
    assert len(bench.axi.writes) == 2 and (bench.owed(0), bench.owed(1)) == (2, 1)
    bench.memory.stall["b"] = 0
    await bench.settle()


@case(cycles=2000, when=has_many_pages)
async def other_pages_do_not_wait(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    for stopped, held, passing in (("b", bench.write, bench.read), ("r", bench.read, bench.write)):
        bench.memory.stall[stopped] = 1
        held(0, 0, 64)
        await rig.step(20)
        for bit in range(12, rig.config.address_bits):
            passing(1, 1 << bit, 64)
        await rig.until(lambda: not bench.owed(1))
        assert bench.owed(0) == 1
        bench.memory.stall[stopped] = 0
        await bench.settle()


@case(cycles=1000)
async def neither_aw_nor_w_waits_for_the_other(rig: DramRig) -> None:
    bench = DramBench(rig, stall=0)
    bench.memory.stall |= {"aw": 1, "w": 1}
    bench.write(0, 0, 64)
    await rig.step(30)
    assert rig.read("axi_awvalid") and rig.read("axi_wvalid") and not bench.axi.monitors["aw"].beats
    bench.memory.stall |= {"aw": 0, "w": 0}
    await bench.settle()


@case(cycles=10_000, when=has_many_pages)
async def it_fills_its_limits_and_no_more(rig: DramRig) -> None:
    bench, bursts = DramBench(rig, stall=0), rig.config.bursts
    most_writes = WRITES_PER_BURST * bursts
    for stopped, access, stride, limit in (
        ("r", bench.read, PAGE_BYTES, bursts),
        ("b", bench.write, PAGE_BYTES, bursts),
        ("b", bench.write, 1, most_writes),
    ):
        bench.memory.stall[stopped] = 1
        for number in range(limit + 3):
            access(0, number * stride, 1)
        await rig.step(limit + 40)
        assert len(bench.axi.reads) + len(bench.axi.writes) == limit
        bench.read(0, 0, LINE_BYTES)
        bench.memory.stall[stopped] = 0
        await bench.settle()


@case(cycles=2000, when=lambda config: config.bursts > 1)
async def it_moves_a_line_a_cycle_and_the_nocs_take_turns(rig: DramRig) -> None:
    bench, lines = DramBench(rig, stall=0), 32
    for access, channel in ((bench.write, "w"), (bench.read, "r")):
        for noc in (0, 1):
            access(noc, noc * lines * LINE_BYTES, lines * LINE_BYTES)
        await bench.settle()
        cycles = bench.axi.monitors[channel].cycles
        assert cycles[-1] - cycles[0] == 2 * lines - 1, f"{channel} has gaps: {cycles}"
    nocs = [beat["addr"] // (lines * LINE_BYTES) for beat in bench.axi.monitors["aw"].beats]
    assert nocs in ([0, 1] * lines, [1, 0] * lines), nocs


@case(cycles=5000)
async def responses_sink_while_its_own_are_blocked(rig: DramRig) -> None:
    bench = DramBench(rig)
    for receiver in bench.receivers[0]:
        receiver.blocked = set(range(CHANNELS))
    for _ in range(30):
        bench.read(0, 0, 2 * LINE_BYTES)
        bench.write(0, 1024, 8)
    await rig.step(200)
    stray = fields(Packet(kind=Kind.ACK, address=0, length=0)) | corners(*HERE) | {"channel": RESPONSE}
    for sender in bench.senders * 30:
        sender.send(stray)
    await rig.until(lambda: not any(sender.queued(RESPONSE) for sender in bench.senders))
    assert bench.owed(0) > 50
    for receiver in bench.receivers[0]:
        receiver.blocked = set()
    await bench.settle()


@case(cycles=10_000)
async def its_routers_carry_every_path_that_meets_them(rig: DramRig) -> None:
    """Before, on and beyond each dateline, and then at the far end of the largest torus."""
    bench = DramBench(rig)
    for size, here in (*((4, (n, n)) for n in range(4)), (4, (0, 3)), (4, (3, 0)), (64, (63, 62))):
        for pin, value in {"x": here[0], "y": here[1], "columns": size, "rows": size}.items():
            rig.write(pin, value)
        places = list(product({0, 1, size - 2, size - 1}, repeat=2))
        packets = list(product(range(2), places, places, CLASSES))
        for index in rig.rng.permutation(len(packets)):
            noc, source, destination, kind = packets[index]
            bench.carry(Torus(noc, size, size), here, source, destination, kind)
        await bench.settle()


@case(cycles=10_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: DramRig) -> None:
    bench = DramBench(rig)
    for _ in range(3):
        queue_random(bench, 30)
        await rig.step(int(rig.rng.integers(20, 60)))
        await bench.reset()
        await rig.step()
        assert rig.read("idle")
    queue_random(bench, 30)
    await bench.settle()


@case(cycles=100_000, top=LoneRouters)
async def its_routers_alone_keep_every_rule_to_the_cycle(rig: Rig[TensixDramConfig]) -> None:
    await try_every_rule(rig)
