"""The `tensix_noc` block against its model: alone, talking to itself, and with others on a torus."""

from itertools import product

from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.noc_ports import CHUNK_BYTES, NOCS, Op, noc_address
from ....sim.golden.tensix.noc import Command
from ...kit import Rig, case
from ..torus.lone_routers import LoneRouters, try_every_rule
from .driver import Fabric, limit
from .programs import RandomProgram, bank_conflicts, run_random
from .torus import COLUMNS, NODES, ROWS, Nodes

REGRESSION = (TensixNocConfig(l1_size=12 * 1024, l1_banks=4, clients=3, transfers=4),)


@case(cycles=300)
async def showcase(rig: Rig[TensixNocConfig]) -> None:
    """One client copies three lines of L1 over the NoC, and waits for the acknowledgement.

    Then it sends data and a flag, on which the last client sleeps before it reads the data back.
    """
    fabric = await Fabric.alone(rig)
    sender, sleeper, base = fabric.clients[0], fabric.clients[-1], fabric.base
    lines = b"".join(word.to_bytes(LINE_BYTES, "little") for word in (11, 22, 33))
    sender.tile.load(base + 0x100, lines)
    with rig.in_view():
        copy = Command(
            Op.WRITE, local=base + 0x100, remote=noc_address(0, 0, base + 0x200), length=len(lines)
        )
        await sender.call(copy)
        await sender.call(Command(Op.WRITE_BARRIER))

    await sender.call(Command(Op.SEMAPHORE_SET, local=base))
    sender.send(Command(Op.WRITE, local=base + 0x54, remote=noc_address(0, 0, base + 0x224), length=300))
    sender.send(Command(Op.INCREMENT, remote=noc_address(0, 0, base), value=1))
    await sleeper.call(
        Command(Op.SEMAPHORE_WAIT, local=base, value=1),
        Command(Op.READ, 1, local=base + 0x404, remote=noc_address(0, 0, base + 0x224), length=300),
        Command(Op.READ_BARRIER, 1),
    )
    await fabric.settle()


@case(cycles=limit(4000))
async def copies_at_every_alignment(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.alone(rig)
    client, chunks = fabric.clients[0], range(0, LINE_BYTES, CHUNK_BYTES)
    for op, near, far in product((Op.READ, Op.WRITE), chunks, chunks):
        low, noc = int(rig.rng.choice((0, 1, 15))), int(rig.rng.integers(NOCS))
        room = LINE_BYTES - low - (near if op == Op.READ else far)
        for index, length in enumerate((1, room, room + 1, room + LINE_BYTES, 0)):
            local, address = (fabric.base + 192 * index + low + offset for offset in (near, 1024 + far))
            client.send(Command(op, noc, local, noc_address(0, 0, address), length))
        await client.call(Command(Op.READ_BARRIER, noc), Command(Op.WRITE_BARRIER, noc))
        client.tile.compare(fabric.base, 2048)
        client.tile.load(fabric.base, rig.rng.bytes(2048))
    await fabric.settle()


@case(cycles=limit(4000))
async def random_programs_on_one_node(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.alone(rig)
    await run_random(fabric, 50)
    fabric.pace(idle=0.3, stall=0.7)
    rig.each_cycle(bank_conflicts(fabric, 0.3))
    await run_random(fabric, 50)


@case(cycles=limit(5000), top=Nodes)
async def random_programs_on_a_torus(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    await run_random(fabric, 60)
    fabric.pace(idle=0.3, stall=0.5)
    rig.each_cycle(bank_conflicts(fabric, 0.3))
    await run_random(fabric, 40)


@case(cycles=limit(4000), top=Nodes)
async def multicasts_to_every_rectangle(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    corners, client = list(product(range(COLUMNS), range(ROWS))), fabric.tiles[NODES[1]].clients[0]
    for index, (noc, loopback, start, end) in enumerate(
        product(range(NOCS), (False, True), corners, corners)
    ):
        offset = 7 * index
        remote = noc_address(*end, fabric.base + 1024 + offset, start=start)
        fields = {"multicast": True, "loopback": loopback}
        count = len(fabric.model.receivers(NODES[1], Command(Op.WRITE, noc, remote=remote, **fields)))
        client.send(Command(Op.WRITE, noc, fabric.base + offset, remote, 7, **fields, num_dests=count))
    await fabric.settle()


@case(cycles=limit(2000), top=Nodes)
async def no_ticket_is_drawn_twice(rig: Rig[TensixNocConfig]) -> None:
    """Needs no model: every client fetches and increments one word, over both NoCs."""
    fabric = await Fabric.torus(rig)
    fabric.tiles[NODES[2]].load(fabric.base, bytes(4))
    remote, draws = noc_address(*NODES[2], fabric.base), 6
    for client, draw in product(fabric.clients, range(draws)):
        client.send(Command(Op.INCREMENT, draw % NOCS, remote=remote, value=1, fetch=True), check_value=False)
    await rig.drain()
    tickets = sorted(beat["value"] for client in fabric.clients for beat in client.responses.beats)
    assert tickets == list(range(draws * len(fabric.clients))), tickets
    await fabric.settle()


@case(cycles=limit(3000), top=Nodes)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    for cycles in (9, 25, 60):
        for client in fabric.clients:
            next(RandomProgram(fabric, client).run(20), None)
            client.send(Command(Op.SEMAPHORE_WAIT, local=fabric.base + 8))
        await rig.step(cycles)
        assert not rig.read("idle")
        await rig.reset()
        await fabric.fill()
        assert rig.read("idle") and not any(client.wait["blocked"] for client in fabric.clients)
        await run_random(fabric, 6)


@case(cycles=100_000, top=LoneRouters)
async def its_routers_alone_keep_every_rule_to_the_cycle(rig: Rig[TensixNocConfig]) -> None:
    await try_every_rule(rig)
