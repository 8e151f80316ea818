"""Directed tests of each fault that `tensix_noc` detects, both as a fault and tolerated as a warning.

Each "mistake" is a legal command and a small change that makes it illegal. The legal one, its "near miss",
must not fault. "Incongruent" means that a copy's two addresses are not aligned alike, or that a word is
misaligned. The tests run on `driver.py`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.noc_ports import ATOMICS, NOC_ADDRESS, NOCS, Op, noc_address
from ....hw.tensix.torus.packet import REMOTE_ADDRESS_BITS, Status
from ....sim.golden.tensix.noc import Command
from ...kit import Rig, case
from .driver import Client, Fabric, limit
from .neighbour import BLOCK, PLACE, Neighbour, beside_neighbours
from .torus import COLUMNS, NODES, ROWS, Nodes

HERE, THERE, VACANT = NODES[1], NODES[2], (1, 1)
CLEAN = (Cause.NONE, 0, 0)
Mistake = tuple[Cause, Command, dict[str, Any]]
"""A cause, a sound command, and the small change to it that brings the fault."""


def _barrier(command: Command) -> Command:
    """The barrier that waits for `command` to complete."""
    after: dict[Op | int, Op] = {Op.READ: Op.READ_BARRIER, **dict.fromkeys(ATOMICS, Op.ATOMIC_BARRIER)}
    return Command(after.get(command.op, Op.WRITE_BARRIER), command.noc)


def _address_mistakes(base: int, size: int, noc: int) -> Iterator[Mistake]:
    """Commands whose addresses are misaligned or out of range."""

    def far(address: int) -> int:
        return noc_address(*THERE, address)

    for op in (Op.READ, Op.WRITE):
        copy = Command(op, noc, base + 0x13, far(base + 0x123), 100)
        for offset in (1, 8):
            yield Cause.INCONGRUENT, copy, {"remote": copy.remote + offset}
        for changes in ({"local": copy.local + 2**22}, {"local": copy.local + 2**31}, {"length": 2**22 + 1}):
            yield Cause.NO_SUCH_ADDRESS, copy, changes
        for bit in (21, 22, 32, 35):
            yield Cause.NO_SUCH_ADDRESS, copy, {"remote": copy.remote + 2**bit}
        yield Cause.NO_SUCH_ADDRESS, copy, {"remote": far(2**REMOTE_ADDRESS_BITS - 13)}
        yield Cause.NO_SUCH_ADDRESS, Command(op, noc, size - 80, far(base), 80), {"length": 81}
        yield Cause.NO_SUCH_ADDRESS, Command(op, noc, base, far(size - 80), 80), {"length": 81}
        yield Cause.NO_SUCH_ADDRESS, Command(op, noc, size, far(base), 0), {"local": size + 16}
    for op, fetch in zip(ATOMICS, (False, True, True), strict=True):
        atomic = Command(op, noc, remote=far(size - 4), value=5, fetch=fetch)
        yield Cause.INCONGRUENT, atomic, {"remote": far(size - 2)}
        yield Cause.NO_SUCH_ADDRESS, atomic, {"remote": far(size)}
        yield Cause.NO_SUCH_ADDRESS, atomic, {"remote": far(2**32 + base)}
    for op, value in ((Op.SEMAPHORE_SET, 7), (Op.SEMAPHORE_WAIT_MIN, 0)):
        semaphore = Command(op, local=size - 4, value=value)
        yield Cause.INCONGRUENT, semaphore, {"local": size - 3}
        yield Cause.NO_SUCH_ADDRESS, semaphore, {"local": size}
        yield Cause.NO_SUCH_ADDRESS, semaphore, {"local": 2**22 + base}


def _place_mistakes(base: int, size: int, noc: int) -> Iterator[Mistake]:
    """Commands with a wrong destination node, multicast count or combination of options."""
    address = base + 0x200
    for op in (Op.READ, Op.WRITE, Op.INCREMENT):
        unicast = Command(op, noc, base, noc_address(*THERE, address), 70, value=1, fetch=True)
        for place in ((COLUMNS, ROWS - 1), (COLUMNS - 1, ROWS), VACANT):
            yield Cause.NO_SUCH_NODE, unicast, {"remote": noc_address(*place, address)}
        for field in ("start_x", "reserved"):
            yield Cause.NO_SUCH_NODE, unicast, {"remote": unicast.remote | 1 << NOC_ADDRESS[field].offset}

    corners = ((0, 0), (COLUMNS - 1, ROWS - 1))
    start, end = reversed(corners) if noc else corners
    everyone = noc_address(*end, address, start=start)
    multicast = Command(Op.WRITE, noc, base, everyone, 70, value=1, multicast=True, num_dests=len(NODES) - 1)
    for count in (0, len(NODES) - 2, len(NODES), COLUMNS * ROWS - 1, len(NODES) - 1 + 2**15):
        yield Cause.MULTICAST_COUNT, multicast, {"num_dests": count}
    yield Cause.MULTICAST_COUNT, multicast, {"loopback": True}
    yield Cause.MULTICAST_COUNT, replace(multicast, op=Op.INCREMENT), {"num_dests": 1}
    for only in (HERE, VACANT):
        nobody = replace(multicast, remote=noc_address(*only, address, start=only), num_dests=0)
        yield Cause.MULTICAST_COUNT, nobody, {"num_dests": 1}
    for outside in ((COLUMNS, 0), (0, ROWS)):
        yield Cause.NO_SUCH_NODE, multicast, {"remote": noc_address(*end, address, start=outside)}
    yield Cause.NO_SUCH_ADDRESS, multicast, {"remote": noc_address(*end, size, start=start)}
    yield Cause.ILLEGAL_COMMAND, multicast, {"op": Op.READ}
    yield Cause.ILLEGAL_COMMAND, replace(multicast, op=Op.SWAP), {"fetch": True}
    yield Cause.ILLEGAL_COMMAND, Command(Op.ATOMIC_BARRIER), {"op": len(Op)}


async def _expect(client: Client, cause: Cause, address: int, *, tolerated: bool = False) -> None:
    """Checks that the fault and warning registers hold just this report, and clears them.

    Call it in the cycle of the barrier's response.
    """
    tile, report = client.tile, (cause, client.number, address)
    got = tile.kept("fault"), tile.kept("warning"), tile.read("warnings")
    assert got == ((CLEAN, report, 1 << cause.value) if tolerated else (report, CLEAN, 0)), (got, report)
    tile.rig.write(f"{tile.prefix}fault_clear", 1)
    await tile.rig.step()
    tile.rig.write(f"{tile.prefix}fault_clear", 0)


@case(cycles=limit(8000), top=Nodes, when=lambda config: config.faults)
async def each_mistake_is_named_and_its_near_miss_is_not(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    tile, size = fabric.tiles[HERE], rig.config.l1_size
    for tolerated, mistakes in product((False, True), (_address_mistakes, _place_mistakes)):
        noc = int(tolerated) ^ (mistakes is _place_mistakes)
        for index, (cause, sound, changes) in enumerate(mistakes(fabric.base, size, noc)):
            client, command = tile.clients[index % len(tile.clients)], replace(sound, **changes)
            fabric.model.tolerated = {cause} if tolerated else set(Cause) - {cause}
            rig.write(f"{tile.prefix}tolerate", sum(1 << each.value for each in fabric.model.tolerated))
            if not tolerated:
                await client.call(sound, _barrier(sound))
                assert tile.kept("fault") == tile.kept("warning") == CLEAN, f"{sound} is no mistake"
            tile.load(fabric.base, rig.rng.bytes(2 * LINE_BYTES))
            fault = client.send(command).fault
            assert fault and fault.cause == cause, f"the model finds {fault} in {command}"
            await client.call(_barrier(command))
            await _expect(client, cause, fault.address, tolerated=tolerated)
            for other, start in product(fabric.tiles.values(), (fabric.base, size - 0x280)):
                other.compare(start, 0x280)
        await fabric.settle()


async def _read_fails(client: Client, neighbour: Neighbour, command: Command, status: Status) -> None:
    """A bus error spoils the middle line of three, and an incongruent read is refused whole."""
    memory, lines = (
        client.tile.model.l1[BLOCK],
        range(command.local, command.local + command.length, LINE_BYTES),
    )
    before = memory.copy()
    client.send(command)
    request = await neighbour.take()
    spoilt = {Status.OK: [], Status.BUS_ERROR: lines[1:2], Status.INCONGRUENT: lines}[status]
    for line in spoilt:
        memory[line:][:LINE_BYTES] = before[line:][:LINE_BYTES]
    if status == Status.INCONGRUENT:
        neighbour.answer(request, status)
        return
    for line in lines:
        part = {"local": line, "length": LINE_BYTES, "last": line == lines[-1]}
        neighbour.answer(request, status if line in spoilt else Status.OK, **part)


async def _write_fails(client: Client, neighbour: Neighbour, command: Command, status: Status) -> None:
    """The middle flit of three fails, which does not end the transfer."""
    client.send(command)
    client.send(_barrier(command))
    _, middle, last = [await neighbour.take() for _ in range(3)]
    if status != Status.OK:
        neighbour.answer(middle, status)
    await client.tile.rig.step(20)
    assert not client.answered(), "the barrier returned before the last flit was answered"
    neighbour.answer(last)
    client.tile.model.l1[PLACE][:] = 0


@case(cycles=limit(1000), when=lambda config: config.faults)
async def errors_from_a_dram_are_reported_and_store_nothing(rig: Rig[TensixNocConfig]) -> None:
    fabric, neighbours = await beside_neighbours(rig)
    client, remote = fabric.clients[-1], noc_address(*PLACE, fabric.base)
    causes = {Status.BUS_ERROR: Cause.BUS_ERROR, Status.INCONGRUENT: Cause.INCONGRUENT, Status.OK: None}
    transfers = {Op.READ: _read_fails, Op.WRITE: _write_fails}
    for (status, cause), noc, (op, fail) in product(causes.items(), range(NOCS), transfers.items()):
        command = Command(op, noc, fabric.base, remote, 3 * LINE_BYTES)
        client.tile.load(fabric.base, rig.rng.bytes(command.length))
        await fail(client, neighbours[noc], command, status)
        await client.call(_barrier(command))
        if cause:
            await _expect(client, cause, remote)
        await fabric.settle()


@case(cycles=limit(1000), top=Nodes, when=lambda config: not config.faults)
async def without_checks_mistakes_pass_in_silence(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    fabric.model.tolerated = set(Cause)
    client, sizes = fabric.tiles[HERE].clients[0], (fabric.base, rig.config.l1_size)
    for cause, sound, changes in (*_address_mistakes(*sizes, 0), *_place_mistakes(*sizes, 1)):
        if cause in (Cause.INCONGRUENT, Cause.MULTICAST_COUNT):
            await client.call(command := replace(sound, **changes), _barrier(command))
            assert not client.tile.read("warnings")
    await fabric.settle()
