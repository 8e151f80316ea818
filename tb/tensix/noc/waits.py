"""Directed tests of `tensix_noc`'s blocking commands: barriers and semaphore waits.

Each must wait for exactly what it covers, let the block go idle meanwhile, and delay no other client. Some
tests use the scripted node in `neighbour.py` to decide when a transfer completes.
"""

from itertools import product

from ....hw.common.sram import protocol as sram
from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.noc_ports import BARRIERS, NOCS, Op, noc_address
from ....hw.tensix.torus.packet import Kind
from ....sim.golden.tensix.noc import Command
from ...kit import Rig, case
from .driver import Client, Fabric, lag, limit
from .neighbour import PLACE, beside_neighbours

AWAKE = dict.fromkeys(("blocked", "op", "noc", "address", "wanted", "found"), 0)
COVERED_BY = {Op.READ: Op.READ_BARRIER, Op.WRITE: Op.WRITE_BARRIER, Op.SWAP: Op.ATOMIC_BARRIER}


async def _sleeps(client: Client, op: Op, **wait: int) -> None:
    """Waits for `idle`, and checks that the client is still blocked in `op` and reports what it waits for."""
    rig = client.tile.rig
    await rig.step(3)
    await rig.until(lambda: rig.read("idle"))
    assert not client.answered(), f"{op.name} returned too soon"
    assert client.wait == AWAKE | {"blocked": 1, "op": op.value, **wait}, client.wait


@case(cycles=limit(1000))
async def a_barrier_covers_one_sort_one_noc_and_one_client(rig: Rig[TensixNocConfig]) -> None:
    fabric, neighbours = await beside_neighbours(rig)
    *others, client = fabric.clients
    for index, (noc, (op, barrier)) in enumerate(product(range(NOCS), COVERED_BY.items())):
        client.send(Command(op, noc, fabric.base, noc_address(*PLACE, fabric.base + 16 * index), 4))
        request = await neighbours[noc].take()
        await client.call(
            *(Command(*pair) for pair in product(BARRIERS, range(NOCS)) if pair != (barrier, noc))
        )
        client.send(Command(barrier, noc))
        await _sleeps(client, barrier, noc=noc)
        assert client.tile.read("transfers_busy") == (op == Op.READ and 1 << client.tile.tags[-1])
        for other in others:
            await other.call(Command(barrier, noc))
        neighbours[noc].answer(request)
        await fabric.settle()
        assert client.wait == AWAKE


@case(cycles=limit(1000))
async def every_tag_can_be_in_flight_and_end_in_any_order(rig: Rig[TensixNocConfig]) -> None:
    fabric, neighbours = await beside_neighbours(rig)
    client, tags, remote = fabric.clients[0], rig.config.transfers, noc_address(*PLACE, fabric.base)
    for noc, neighbour in enumerate(neighbours):
        for index in range(tags + 1):
            client.send(Command(Op.READ, noc, fabric.base + 16 * index, remote, 5))
        requests = [await neighbour.take() for _ in range(tags)]
        await _sleeps(client, Op.READ, noc=noc, address=remote)
        assert client.tile.read("transfers_busy") == (2**tags - 1) << noc * tags
        client.send(Command(Op.READ_BARRIER, noc))
        neighbour.answer(requests.pop())
        requests.append(await neighbour.take())
        for index in rig.rng.permutation(tags):
            await rig.step(12)
            assert not client.answered()
            neighbour.answer(requests[index])
        await fabric.settle()


@case(cycles=limit(1000))
async def a_stalled_write_is_not_flushed_and_stops_no_response(rig: Rig[TensixNocConfig]) -> None:
    """While its requests have no credit, the node still serves reads and writes, and sinks read data."""
    fabric, neighbours = await beside_neighbours(rig)
    client, base, remote = fabric.clients[0], fabric.base, noc_address(*PLACE, fabric.base)
    tile, reads_too = client.tile, rig.config.transfers > 1
    for noc, neighbour in enumerate(neighbours):
        fabric.model.l1[PLACE][:] = 0
        await client.call(Command(Op.READ, noc, base, remote, 9 * reads_too))
        read = await neighbour.take() if reads_too else None
        neighbour.refuse_requests()
        client.send(Command(Op.WRITE, noc, base + LINE_BYTES, remote, 31 * LINE_BYTES))
        client.send(Command(Op.WRITES_FLUSHED, noc))
        await rig.step(80 + lag(rig.config))
        neighbour.send(Kind.READ, address=base + LINE_BYTES, length=LINE_BYTES, last=1)
        neighbour.send(Kind.INCREMENT, address=base + 16, last=1)
        if read:
            neighbour.answer(read)
        await rig.step(40 + rig.config.hop_cycles + rig.config.endpoint_cycles)
        answers = [neighbour.responses.popleft()["data"] for _ in range(len(neighbour.responses))]
        expected = (tile.peek(base + LINE_BYTES, LINE_BYTES), tile.peek(base + 16, 4))
        assert answers == [int.from_bytes(content, "little") for content in expected]
        assert client.wait["op"] == Op.WRITES_FLUSHED.value
        assert tile.read("transfers_busy") == 1 << tile.tags[-1]
        neighbour.receiver.blocked.clear()
        await rig.until(client.answered)
        assert not tile.read("transfers_busy")
        neighbour.answer([await neighbour.take() for _ in range(31)][-1])
        await fabric.settle()


@case(cycles=limit(1500))
async def an_atomic_carries_its_operands_and_nothing_else(rig: Rig[TensixNocConfig]) -> None:
    fabric, neighbours = await beside_neighbours(rig)
    client, remote = fabric.clients[0], noc_address(*PLACE, fabric.base)
    for noc, neighbour in enumerate(neighbours):
        value, compare = rig.rng.integers(1, 1 << 32, size=2).tolist()
        await client.call(Command(Op.COMPARE_SWAP, noc, remote=remote, value=value, compare=compare))
        request = await neighbour.take()
        assert request["data"] == compare << 32 | value, f"its data is {request['data']:#x}"
        neighbour.answer(request)
        await fabric.settle()


@case(cycles=limit(1500), when=lambda config: config.clients > 1)
async def a_sleeper_reads_again_only_when_its_line_is_written(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.alone(rig)
    sleeper, other = fabric.clients[:2]
    tile, reads, word = other.tile, rig.monitor("semaphore_access").beats, fabric.base + LINE_BYTES + 20
    spare = word + 4 * LINE_BYTES

    async def store(way: int, address: int, value: int) -> None:
        """By each port that can write, and on each NoC as a write, as read data and as an atomic."""
        tile.load(spare, value.to_bytes(4, "little"))
        copies = [
            Command(op, noc, local, noc_address(0, 0, far), 4, value)
            for noc in range(NOCS)
            for op, local, far in (
                (Op.WRITE, spare, address),
                (Op.READ, address, spare),
                (Op.SWAP, 0, address),
            )
        ]
        commands = [*copies, Command(Op.SEMAPHORE_SET, local=address, value=value)]
        if way < len(commands):
            other.send(commands[way])
            other.fence()
            await rig.until(other.answered)
        else:
            fabric.model.word(tile.node, address)[0] = value
            tile.ports[way - len(commands)].send({"op": sram.Op.SWAP, "address": address, "data": value})
            await rig.step(6)

    for way in range(3 * NOCS + 1 + len(tile.ports)):
        op, wanted = (Op.SEMAPHORE_WAIT, Op.SEMAPHORE_WAIT_MIN)[way % 2], 2**31 + way
        misses = (wanted + 1, wanted - 2**31) if op == Op.SEMAPHORE_WAIT else (wanted - 1, 2**31 - 1)
        await store(way, word, misses[0])
        sleeper.send(Command(op, local=word, value=wanted), check_value=False)
        await _sleeps(sleeper, op, address=word, wanted=wanted, found=misses[0])
        for address, rereads in ((word - LINE_BYTES, 0), (word + LINE_BYTES, 0), (word, 1)):
            before = len(reads)
            await store(way, address, misses[1])
            await _sleeps(sleeper, op, address=word, wanted=wanted, found=misses[rereads])
            assert sum(beat["op"] == sram.Op.READ.value for beat in reads[before:]) == rereads
        await store(way, word, final := wanted + (op == Op.SEMAPHORE_WAIT_MIN and way // 2 % 2))
        assert await sleeper.call() == final
    await fabric.settle()


@case(cycles=limit(2000))
async def no_wake_up_is_lost_in_any_cycle(rig: Rig[TensixNocConfig]) -> None:
    """The awaited store lands in each cycle around the sleepers' first read, or around a later one."""
    fabric = await Fabric.alone(rig)
    tile, word = fabric.tiles[0, 0], fabric.base + LINE_BYTES
    tile.load(word, bytes(4))
    for value, (asleep, delay) in enumerate(product((False, True), range(14)), start=1):
        store = {"op": sram.Op.WRITE, "address": word, "mask": 0b1111}
        fabric.model.word(tile.node, word)[0] = value
        for client in fabric.clients:
            client.send(Command(Op.SEMAPHORE_WAIT, local=word, value=value))
        if asleep:
            await _sleeps(fabric.clients[0], Op.SEMAPHORE_WAIT, address=word, wanted=value, found=value - 1)
            tile.ports[0].send(store | {"data": 0})
        await rig.step(delay)
        tile.ports[0].send(store | {"data": value})
        await rig.drain()
    await fabric.settle()
