"""The SRAM's tests of data, ordering and atomics."""

from itertools import product

import numpy as np

from ....hw.common.sram.protocol import AtomicSize, Op
from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES, SramConfig
from ...kit import Rig, case
from .clients import ATOMIC_BYTES, ATOMICS, Clients, is_unrestricted, limit

REGRESSION = (
    SramConfig(size=20 * 1024, banks=8, ports=(64, 8, 64, 8, 8)),
    SramConfig(size=6 * 1024, banks=4, ports=(8, 64, 8), ecc=True),
    SramConfig(size=128, banks=1, ports=(8,)),
    SramConfig(
        size=4096,
        banks=2,
        ports=(8, 64, 64, 8, 64),
        access=("all", "read", "write", "read_write", "all"),
        buffered=(True, False, True, False),
        ecc=True,
        output_register=True,
    ),
)


@case(cycles=limit(100, per_port=20))
async def showcase(rig: Rig[SramConfig]) -> None:
    """A port writes 40 and another adds 2, while the first waits to read the sum.

    Then each port writes and reads a line, all add to one counter, and the first strays out of range.
    """
    clients = Clients(rig, idle=0, stall=0)
    lines = [port * LINE_BYTES % rig.config.size for port in clients.ports]
    await clients.load(lines, bytes(LINE_BYTES))
    with rig.in_view():
        clients.write(0, 0, (40).to_bytes(4, "little"))
        await rig.drain()
        clients.send(1 % len(clients.ports), Op.ADD, 0, data=2, atomic_size=AtomicSize.BITS_32)
        await rig.step()
        clients.read(0, 0)
        await rig.drain()

    clients.pace(idle=0, stall=0.1)
    for port, line in enumerate(lines):
        clients.write(port, line, bytes(range(rig.config.ports[port])))
        clients.read(port, line)
    await rig.drain()
    for port in clients.ports:
        clients.send(port, Op.ADD, 0, data=1, atomic_size=AtomicSize.BITS_32)
    await rig.drain()
    clients.read(0, 0)
    clients.read(0, rig.config.size)


@case(cycles=limit(2000, per_port=5000))
async def every_port_reaches_every_bank_and_row_bit(rig: Rig[SramConfig]) -> None:
    """Data written through a port lands where `locate` says, and the next port reads it back."""
    clients = Clients(rig)
    rows = {0, rig.config.rows - 1} | {1 << bit for bit in range((rig.config.rows - 1).bit_length())}
    addresses = np.arange(0, rig.config.size, LINE_BYTES)
    banks, row_of = locate(rig.config, addresses)
    ends = addresses[(row_of == 0) | (row_of == rig.config.rows - 1)].tolist()
    lines = sorted({*ends, *(clients.choose(addresses[row_of == row].tolist()) for row in rows)})
    assert set(banks[np.isin(addresses, lines)]) == set(range(rig.config.banks))
    await clients.load(lines)
    for turn in clients.ports:
        for index, line in enumerate(lines):
            port = (index + turn) % len(clients.ports)
            for address in range(line, line + LINE_BYTES, rig.config.ports[port]):
                clients.read(port, address)
                clients.write(port, address, rig.rng.bytes(rig.config.ports[port]))
        await clients.check_banks(lines)


@case(cycles=limit(5000, per_port=3000))
async def contended_traffic_matches_the_model(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig)
    for count, idle, stall in [(1, 0, 0), (3, 0, 0.7), (6, 0.4, 0.2), (40, 0, 0.1)]:
        lines = clients.lines(count)
        await clients.load(lines)
        clients.pace(idle=idle, stall=stall)
        for port, _ in product(clients.ports, range(100)):
            clients.send_random(port, clients.choose(lines))
        await clients.check_banks(lines)


@case(cycles=limit(20_000), when=lambda config: "all" in config.access)
async def atomics_handle_signs_carries_and_near_misses(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig, idle=0, stall=0)
    [line] = clients.lines(1)
    await clients.load([line])
    for (size, count), op in product(ATOMIC_BYTES.items(), ATOMICS):
        bits = 8 * count
        port = clients.choose([port for port in clients.ports if clients.may(port, op)])
        top, old = 2 ** (bits - 1), clients.bits(bits)
        pairs = [(top, top - 1), (top - 1, top), (2**bits - 1, 1), (0, 2**bits - 1), (2**32 - 1, 1)]
        pairs += [(old, old), *((old, old ^ 1 << bit) for bit in {0, 31, 32 % bits, bits - 1})]
        for old, other in pairs:
            address = line + clients.choose(range(0, LINE_BYTES, count))
            noisy = (other | clients.bits(64) << bits) % 2**64
            operands = {"compare" if op == Op.COMPARE_SWAP else "data": noisy}
            clients.write(port, address, old.to_bytes(count, "little"))
            clients.send(port, op, address, atomic_size=size, **operands)
            clients.read(port, address)
        await clients.check_banks([line])


@case(cycles=limit(1000, per_port=1000), when=is_unrestricted)
async def no_update_to_a_shared_word_is_lost(rig: Rig[SramConfig]) -> None:
    """All ports take tickets from one half of a word, and write a byte each in the other. Needs no model."""
    clients = Clients(rig, idle=0.1)
    [line] = clients.lines(1)
    await clients.load([line], bytes(LINE_BYTES))
    rounds = 40
    for port, turn in product(clients.ports, range(rounds)):
        clients.send(port, Op.ADD, line, data=1, atomic_size=AtomicSize.BITS_32)
        clients.write(port, line + 4 + port, bytes([turn]))
        clients.read(port, line + 4 + port)
    await rig.drain()
    tickets = [beat["data"] for monitor in clients.responses for beat in monitor.beats[::3]]
    assert sorted(tickets) == list(range(rounds * len(clients.ports))), "a ticket was lost or given twice"
    for port, turn in product(clients.ports, range(rounds)):
        seen = clients.last_bytes(port, line + 4 + port, 1, beat=3 * turn + 2)
        assert seen == bytes([turn]), f"port {port} wrote {turn} to its own byte and read back {seen[0]}"


@case(
    cycles=limit(2000, per_port=1000), when=lambda config: len(config.ports) > 1 and is_unrestricted(config)
)
async def a_flag_never_overtakes_its_data(rig: Rig[SramConfig]) -> None:
    """The data's bank is congested and the flag's is free. Needs no model."""
    clients = Clients(rig, idle=0.1)
    writer, reader, *others = rig.rng.permutation(clients.ports).tolist()
    data, busy = clients.lines(2, bank=0)
    flag = clients.lines(1, bank=rig.config.banks - 1)[0] + 8
    await clients.load([data, busy, flag - 8], bytes(LINE_BYTES))
    versions = range(1, 61)
    for version in versions:
        clients.write(writer, data, bytes([version]))
        clients.write(writer, flag, bytes([version]))
        clients.read(reader, flag)
        clients.read(reader, data)
        for port in others:
            clients.send(port, Op.ADD, busy + 16)
    await rig.drain()
    flags = [clients.last_bytes(reader, flag, 1, beat=2 * index) for index in range(len(versions))]
    values = [clients.last_bytes(reader, data, 1, beat=2 * index + 1) for index in range(len(versions))]
    assert all(value >= raised for raised, value in zip(flags, values, strict=True)), (
        "stale data after a flag"
    )
    assert len(set(flags)) > 10, "the reader did not overlap the writer"


@case(cycles=limit(3000, per_port=500, resets=9))
async def reset_in_mid_traffic_drops_what_was_not_accepted(rig: Rig[SramConfig]) -> None:
    """No bank stays locked and no stale response comes out. Memory is kept, or with ECC is cleared."""
    clients = Clients(rig, idle=0, stall=0.5)
    clients.watch_faults()
    lines = clients.lines(3)
    await clients.load(lines)
    for _ in range(8):
        clients.read(0, rig.config.size)
        for port, _ in product(clients.ports, range(20)):
            clients.send_random(port, clients.choose(lines))
        await rig.step(clients.choose(range(5, 20)))
        await clients.reset()
        for port, line in product(clients.ports, lines):
            clients.read(port, line)
        await clients.check_banks(lines)
