"""No thread of a D1 node, and no kind of answer, is starved by others that never pause."""

from collections import Counter

from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from dojix.hw.common.sram.top import Sram
from dojix.hw.config import NodeConfig, SramConfig
from dojix.hw.d1.dma.commands import Commands
from dojix.hw.d1.dma.packets import HEADER, NO_SEMAPHORE, REQUESTS, RESPONSES, TRANSFER, Packet
from dojix.hw.d1.dma.top import NetworkInterface
from dojix.hw.d1.isa import TABLE
from dojix.hw.d1.scalar.ports import DISPATCH_CREDITS
from dojix.hw.d1.vector.scheduler import VectorScheduler


def simulate(design, bench):
    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_two_threads_share_a_full_transfer_queue_while_a_third_polls():
    commands, done = Commands(NodeConfig()), Counter()
    programs = [("dma_list", 64), ("dma_list", 64), ("sem_read", 0)]

    async def bench(context):
        context.set(commands.result.ready, 1)
        context.set(commands.change.ready, 1)
        free_for = [0] * len(programs)
        for cycle in range(600):
            if cycle % 60 == 0:
                context.set(commands.enqueue.ready, 1)
            free_for = [0 if context.get(commands.busy[t]) else n + 1 for t, n in enumerate(free_for)]
            thread = next((t for t, n in enumerate(free_for) if n > 4), None)
            context.set(commands.dispatch[0].valid, thread is not None)
            if thread is not None:
                name, rs1 = programs[thread]
                beat = {"thread": thread, "instruction": TABLE[name].match, "rs1": rs1}
                context.set(commands.dispatch[0].payload, beat)
            done[context.get(commands.result.payload.thread)] += context.get(commands.result.valid)
            filled = context.get(commands.enqueue.valid)
            await context.tick()
            if filled:
                context.set(commands.enqueue.ready, 0)

    simulate(commands, bench)
    assert done[0] == done[1] == 5 < done[2]


def test_two_threads_share_the_matrix_units_while_a_third_uses_simd():
    scheduler, issued = VectorScheduler(threads=3), Counter()

    async def bench(context):
        for lane, unit in zip(scheduler.decoded, ("matrix", "simd"), strict=True):
            context.set(lane, {"units": {unit: 1}})
        context.set(scheduler.simd.free, 1)
        credits = [DISPATCH_CREDITS] * 3
        for cycle in range(100):
            context.set(scheduler.matrix.free, cycle % 4 == 0)
            for thread, lane in enumerate((0, 0, 1)):
                sends = credits[thread] > 0
                credits[thread] += context.get(scheduler.credits[thread]) - sends
                context.set(scheduler.arriving[thread], sends << lane)
            for unit in (scheduler.matrix, scheduler.simd):
                issued[context.get(unit.thread)] += context.get(unit.valid)
            await context.tick()

    simulate(scheduler, bench)
    assert issued[0] == issued[1] == 12
    assert issued[2] > 90


def test_a_read_is_answered_amid_acknowledged_writes():
    m, config, answered = Module(), NodeConfig(threads=1, sram_size=2048, sram_banks=2), []
    m.submodules.network = network = NetworkInterface(config)
    m.submodules.sram = sram = Sram(SramConfig(size=2048, banks=2, ports=(64, 64)))
    wiring.connect(m, network.read, sram.port(0))
    wiring.connect(m, network.write, sram.port(1))
    credit, flit = network.o.credit, network.i.flit
    m.d.sync += [port.eq(network.o.flit.valid) for port in (credit.valid, credit.payload.count[RESPONSES])]
    pull = {"rows": 1, "bytes": 64, "remote": 64, "arrived": NO_SEMAPHORE, "sent": NO_SEMAPHORE}
    write = {"kind": Packet.WRITE, "mask": 2**64 - 1, "acknowledge": 1, "semaphore": NO_SEMAPHORE}

    async def bench(context):
        context.set(flit.payload.data, TRANSFER.const(pull).as_bits())
        credits, sent = config.router.ejection_slots.most, 0
        for cycle in range(40):
            header = {"kind": Packet.READ} if sent == 10 else write
            context.set(flit.payload.header, HEADER.const(header).as_bits())
            context.set(flit.valid, sends := credits > 0)
            sent += sends
            credits += context.get(network.i.credit.payload.count[REQUESTS]) - sends
            leaving = HEADER.from_bits(context.get(network.o.flit.payload.header))
            if context.get(network.o.flit.valid) and leaving.kind == Packet.DATA:
                answered.append(cycle)
            await context.tick()

    simulate(m, bench)
    assert len(answered) == 1
