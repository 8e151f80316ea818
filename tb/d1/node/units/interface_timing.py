"""Directed tests of the network interface's rates, fairness and back-pressure, on `interface_bench.py`."""

from itertools import groupby, pairwise

from .....hw.config import LINE_BYTES, NodeConfig
from .....hw.d1.dma.packets import DESCRIPTOR, HEADER, REQUESTS, RESPONSES, Kind, Packet
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.network import Message, Transfer
from .....sim.golden.noc.mesh import Rectangle
from ....kit import Rig, case
from .interface import instructions, op, starting
from .interface_bench import Bench, lone_interface

LINES = 48
PEER = (0, 0)
FAR = 1 << 28
"""Where served pulls read, which tells their reads from those of the node's own pushes."""


async def unhindered(bench: Bench, *, memory_stall: float = 0) -> None:
    await bench.move()
    bench.link_in.idle = bench.link_out.stall = 0
    for stream in ("read_request", "write_request"):
        bench.rig.sink(stream, memory_stall)
        bench.rig.monitor(stream).beats.clear()
        bench.rig.monitor(stream).cycles.clear()


def long_push(bench: Bench, *, descriptor: int = 0, last: bool = True) -> Transfer:
    start = bench.mesh.size // 2 + descriptor
    push = Transfer(Kind.PUSH, Rectangle.at(PEER), local=start, remote=start, bytes=LINES * LINE_BYTES)
    bench.extras[push] = {"descriptor": descriptor, "last": last}
    return push


def start(bench: Bench, transfer: Transfer) -> None:
    bench.issue(0, *starting(bench.random, transfer.encode()))


def serve_pull(bench: Bench, lines: int) -> None:
    pull = Transfer(Kind.PULL, Rectangle.at(bench.here), remote=FAR, bytes=lines * LINE_BYTES)
    bench.receive(PEER, Message(Packet.READ, data=pull.encode()))


def longest_turn(owners: list[object]) -> int:
    """The most grants in a row to one owner, apart from the first and last runs, when it may be alone."""
    runs = [len(list(run)) for _, run in groupby(owners)]
    assert len(runs) > LINES // 4, f"they did not take turns: {runs}"
    return max(runs[1:-1])


@case(cycles=1_000, top=lone_interface, when=lambda config: config.router.injection_slots.most >= 6)
async def it_reads_and_writes_a_line_a_cycle(rig: Rig[NodeConfig]) -> None:
    bench = Bench(rig)
    for kind in (Packet.WRITE, Packet.DATA):
        await unhindered(bench)
        if kind == Packet.WRITE:
            start(bench, long_push(bench))
        else:
            serve_pull(bench, LINES)
        for line in range(LINES):
            bench.receive(PEER, Message(kind, line * LINE_BYTES, mask=1, semaphore=line % 8, last=line % 2))
        await bench.settle()
        for stream in ("read_request", "write_request"):
            cycles = rig.monitor(stream).cycles
            assert cycles[-1] - cycles[0] == LINES - 1, f"{stream} has gaps: {cycles}"


@case(cycles=6_000, top=lone_interface, when=lambda config: config.router.injection_slots.most >= 6)
async def the_classes_take_turns_at_both_ports_of_the_sram(rig: Rig[NodeConfig]) -> None:
    """The pushes come from a list, so that the fetches of its descriptors compete too."""
    bench = Bench(rig)
    for memory_stall in (0, 0.3, 0.6):
        await unhindered(bench, memory_stall=memory_stall)
        addresses = [LINE_BYTES * number for number in (1, 2, 3)]
        for address, following in pairwise((*addresses, 0)):
            bits = long_push(bench, descriptor=address, last=not following).encode()
            bits |= following << DESCRIPTOR["next"].offset
            bench.memory.lines[address] = bits.to_bytes(LINE_BYTES, "little")
        bench.issue(0, op(bench.random, "dma_list", addresses[0]))
        serve_pull(bench, 4 * LINES)
        await bench.settle()
        reads = [beat["address"] for beat in rig.monitor("read_request").beats]
        assert longest_turn([address >= FAR for address in reads if address not in addresses]) == 1

        for line in range(LINES):
            for kind, base in ((Packet.WRITE, 0), (Packet.DATA, FAR)):
                bench.receive(PEER, Message(kind, base + line * LINE_BYTES, mask=1))
        await bench.settle()
        assert longest_turn([beat["address"] >= FAR for beat in rig.monitor("write_request").beats]) == 1


@case(cycles=6_000, top=lone_interface, when=lambda config: config.router.injection_slots.most >= 6)
async def answers_and_a_pull_s_lines_take_turns(rig: Rig[NodeConfig]) -> None:
    """An answer needs no read, and so would starve the pull if the pull did not then get priority."""
    bench = Bench(rig)
    kinds: list[object] = []
    bench.link_out.monitor.on_beat(lambda flit: kinds.append(split(HEADER, flit["header"])["kind"]))
    for memory_stall in (0, 0.5):
        await unhindered(bench, memory_stall=memory_stall)
        kinds.clear()
        serve_pull(bench, LINES)
        for number in range(LINES):
            bench.receive(PEER, Message(Packet.REGISTER_READ, number))
        await bench.settle()
        assert longest_turn(kinds) == 1


@case(cycles=40_000, top=lone_interface)
async def with_its_link_blocked_it_fills_up_and_loses_nothing(rig: Rig[NodeConfig]) -> None:
    """The transfer queue fills, so that every thread, on either lane, has to wait for room in it."""
    bench = Bench(rig)
    random = bench.random
    for _ in range(10):
        await bench.move()
        bench.link_out.stall = 0.8
        bench.link_out.blocked = {REQUESTS, RESPONSES}
        start(bench, long_push(bench))
        for _ in range(60):
            bench.issue(random.randrange(rig.config.threads), *instructions(bench, flawed=0))
        for _ in range(rig.config.transfers + 4):
            serve_pull(bench, 1 + random.randrange(4))
        await rig.step(200)
        blocked = rig.read("dma_counters_blocked")
        await rig.step(20)
        assert rig.read("dma_counters_blocked") == blocked + 20
        assert not rig.read("quiet") and not rig.read("idle")
        bench.link_out.blocked = set()
        await bench.settle()
        blocked = rig.read("dma_counters_blocked")
        await rig.step(4)
        assert rig.read("dma_counters_blocked") == blocked
