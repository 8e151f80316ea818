"""Directed tests of `tensix_noc`'s ordering guarantees and throughput, between whole nodes.

They run on the torus in `torus.py`. The ordering tests keep an L1 bank busy, to delay data that must not be
overtaken.
"""

from dataclasses import replace
from itertools import product

from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.noc_ports import NOCS, Op, noc_address
from ....sim.golden.tensix.noc import Command
from ...kit import Rig, case
from .driver import Fabric, lag, limit
from .torus import NODES, Nodes

NEAR, FAR = NODES[:2]


@case(cycles=limit(5000), top=Nodes)
async def a_flag_never_overtakes_its_data(rig: Rig[TensixNocConfig]) -> None:
    """The receiver's core occupies the bank of one of the data's lines. The flag is read in every cycle."""
    fabric = await Fabric.torus(rig)
    sender, receiver, base = fabric.tiles[NEAR].clients[0], fabric.tiles[FAR], fabric.base
    flag, target, length = base + 11 * LINE_BYTES, base + 8 * LINE_BYTES, 2 * LINE_BYTES
    flag_ops, either = (Op.WRITE, Op.INCREMENT, Op.SWAP), (False, True)
    # With one tag, the flag leaves only once the data has been acknowledged.
    crossings = 3 if rig.config.transfers == 1 else 1
    turns = crossings * (6 + rig.config.hop_cycles + lag(rig.config) // 2)
    for noc, op, spread_data, spread_flag, line in product(range(NOCS), flag_ops, either, either, range(2)):
        sender.tile.load(base, rig.rng.bytes(length + 4))
        old = receiver.peek(flag, 4)
        receiver.occupy_bank(target + line * LINE_BYTES, turns=turns)
        data = Command(Op.WRITE, noc, base, noc_address(*FAR, target), length)
        signal = Command(op, noc, base + length, noc_address(*FAR, flag), 4, 1 + int(rig.rng.integers(2**31)))
        for command, spread in ((data, spread_data), (signal, spread_flag)):
            remote = noc_address(*FAR, command.field("address"), start=(FAR[0], FAR[1] + 1))
            sender.send(replace(command, remote=remote, multicast=True, num_dests=1) if spread else command)
        while receiver.peek(flag, 4) == old:
            await rig.step()
        receiver.compare(target, length)
        assert any(port.pending for port in receiver.ports), "the bank was free by the time the flag came"
        await rig.drain()
    await fabric.settle()


@case(cycles=limit(1000), top=Nodes)
async def a_read_is_busy_until_its_data_has_committed(rig: Rig[TensixNocConfig]) -> None:
    fabric = await Fabric.torus(rig)
    tile, length = fabric.tiles[NEAR], 2 * LINE_BYTES
    for index, (noc, line) in enumerate(product(range(NOCS), range(2))):
        tile.occupy_bank(
            fabric.base + line * LINE_BYTES, turns=12 + 2 * rig.config.hop_cycles + lag(rig.config)
        )
        remote = noc_address(*FAR, fabric.base + index * length)
        await tile.clients[0].call(Command(Op.READ, noc, fabric.base, remote, length))
        await rig.until(lambda: not tile.busy(tile.tags[-1]))
        tile.compare(fabric.base, length)
    await fabric.settle()


async def cycles_for(fabric: Fabric, op: Op, noc: int, offsets: tuple[int, int], lengths: list[int]) -> int:
    """From a client's first command until its barrier returns, for copies of adjoining ranges."""
    await fabric.rig.until(lambda: fabric.rig.read("idle"))
    client, start = fabric.tiles[NEAR].clients[0], fabric.rig.cycle
    local, address = (fabric.base + offset for offset in offsets)
    for length in lengths:
        client.send(Command(op, noc, local, noc_address(*FAR, address), length))
        local, address = local + length, address + length
    await client.call(Command(Op.READ_BARRIER if op == Op.READ else Op.WRITE_BARRIER, noc))
    return fabric.rig.cycle - start


@case(cycles=limit(2000), top=Nodes)
async def each_further_line_takes_one_cycle(rig: Rig[TensixNocConfig]) -> None:
    """Within a transfer at any alignment, and from one transfer to the next unless they keep an interval."""
    fabric = await Fabric.torus(rig)
    lines, tags = fabric.size // LINE_BYTES // 4, min(rig.config.transfers, 4)
    for op, noc in product((Op.READ, Op.WRITE), range(NOCS)):
        for offsets in ((5, 53), (37, 21), (0, 0)):
            short = await cycles_for(fabric, op, noc, offsets, [LINE_BYTES])
            long = await cycles_for(fabric, op, noc, offsets, [lines * LINE_BYTES])
            assert long - short == lines - 1, f"{op.name} at {offsets} takes {short} and {long} cycles"
        several = await cycles_for(fabric, op, noc, (0, 0), [LINE_BYTES] * tags)
        interval = rig.config.read_interval if op == Op.READ else rig.config.write_interval
        assert several - await cycles_for(fabric, op, noc, (0, 0), [LINE_BYTES]) == (tags - 1) * interval
    await fabric.settle()
