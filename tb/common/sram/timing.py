"""Directed timing tests of the `sram` block: latency, throughput, fair arbitration and `idle`.

They measure cycles with the monitors of `Clients`, in `clients.py`, which checks the data at the same time.
"""

from itertools import product

import numpy as np

from ....hw.common.sram.protocol import Op
from ....hw.config import SramConfig
from ...kit import Rig, case
from .clients import Clients, limit


def atomic_cycles(config: SramConfig) -> int:
    return 5 if config.output_register else 4


@case(cycles=limit(100, per_port=50))
async def lone_requests_take_their_stated_cycles(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig, idle=0, stall=0)
    [line] = clients.lines(1)
    await clients.load([line])
    latency = 2 if rig.config.output_register else 1
    for port, width in enumerate(rig.config.ports):
        for op, mask, cycles in [
            (Op.READ, 1, 1),
            (Op.WRITE, 2**width - 1, 1),
            (Op.WRITE, 0xFF, 1),
            (Op.WRITE, 0x7F, 1 + latency if rig.config.ecc else 1),
            (Op.ADD, 0, atomic_cycles(rig.config)),
        ]:
            if not clients.may(port, op):
                continue
            start = rig.cycle
            clients.send(port, op, line, mask=mask)
            await rig.drain()
            got = (clients.requests[port].cycles[-1] - start, clients.responses[port].cycles[-1] - start)
            assert got == (cycles, cycles + latency), (
                f"{op} with mask {mask:#x} was taken and answered at {got}"
            )


@case(cycles=limit(200))
async def ports_on_different_banks_run_at_full_rate(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig, idle=0, stall=0)
    lines = [clients.lines(1, bank)[0] for bank in range(rig.config.banks)]
    await clients.load(lines)
    for port, step in product(clients.ports[: len(lines)], range(20)):
        clients.write(port, lines[(port + step) % len(lines)], rig.rng.bytes(rig.config.ports[port]))
        clients.read(port, lines[(port + step) % len(lines)])
    start = rig.cycle
    await rig.drain()
    assert rig.cycle - start == 40 + rig.config.latency, f"40 accesses a port took {rig.cycle - start} cycles"


@case(cycles=limit(500, per_port=500))
async def waiting_for_a_bank_is_bounded(rig: Rig[SramConfig]) -> None:
    """With every port always asking for one bank, each gets exactly one turn a round."""
    clients = Clients(rig, idle=0, stall=0)
    lines = clients.lines(2, bank=rig.config.banks - 1)
    await clients.load(lines)
    for port, _ in product(clients.ports, range(40)):
        clients.send_random(port, clients.choose(lines))
    await rig.drain()
    commits = np.array([monitor.cycles for monitor in clients.requests])
    assert (commits.max(axis=0)[:-1] < commits.min(axis=0)[1:]).all(), "a port had two turns in a round"
    bound = atomic_cycles(rig.config) * len(clients.ports)
    assert np.diff(commits).max() <= bound, "a port waited past the bound"


@case(cycles=limit(500, per_port=1000), when=lambda config: len(config.ports) > 1)
async def a_stalled_port_blocks_no_other(rig: Rig[SramConfig]) -> None:
    """This holds even when the stalled port has an atomic waiting for the bank that the others use."""
    clients = Clients(rig, idle=0, stall=0)
    [line] = clients.lines(1)
    await clients.load([line])
    slots = rig.config.latency + 1
    for stalled in (port for port in clients.ports if clients.kinds[port].buffered):
        others = [port for port in clients.ports if port != stalled]
        clients.sinks[stalled].stall = 1
        for op in (Op.READ, *[Op.ADD] * slots, Op.WRITE):
            clients.send(stalled, op, line)
        await rig.step(slots * atomic_cycles(rig.config))
        for port, _ in product(others, range(5)):
            clients.write(port, line, rig.rng.bytes(8))
        await rig.step(5 * len(others))
        assert not any(clients.sources[port].pending for port in others), f"port {stalled} slowed the others"
        assert clients.sources[stalled].pending == 2, f"a stalled port should hold {slots} responses"
        clients.sinks[stalled].stall = 0
        await rig.drain()


@case(cycles=limit(1000, per_port=300))
async def idle_means_nothing_is_in_flight(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig, idle=0, stall=0.6)
    lines, start = clients.lines(2), rig.cycle
    await clients.load(lines)
    assert rig.cycle - start == 1 + rig.config.ecc * rig.config.rows, "clearing should take a cycle a row"
    seen = set()
    for _ in range(300):
        if rig.rng.random() < 0.15:
            clients.send_random(clients.choose(clients.ports), clients.choose(lines))
        sent, answered = (sum(len(m.beats) for m in side) for side in (clients.requests, clients.responses))
        busy = sent > answered or any(source.pending for source in clients.sources)
        await rig.step()
        assert rig.read("idle") != busy, f"idle is {rig.read('idle')}"
        seen.add(busy)
    assert seen == {False, True}
