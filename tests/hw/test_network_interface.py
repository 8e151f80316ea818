# amaranth: UnusedElaboratable=no
"""A node's network interface, looped back on itself, in what no program can arrange: stalls and damage."""

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.sim import Simulator

from dojix.hw.common.sram.protocol import Fault, Op
from dojix.hw.common.sram.top import Sram
from dojix.hw.config import NodeConfig, SramConfig
from dojix.hw.d1.dma.packets import DESCRIPTOR, TRANSFER, Kind
from dojix.hw.d1.dma.top import NetworkInterface
from dojix.hw.d1.isa import TABLE
from dojix.hw.d1.scalar.ports import Cause

SIZE, SOURCE, TARGET, LIST, LINES = 2048, 256, 1024, 64, 4
ARRIVED, SENT = 1, 2
PATIENCE = 100


class Loop:
    """The SRAM does not take a write to the line `stuck`, and calls the line `damaged` uncorrectable."""

    def __init__(self):
        config = NodeConfig(threads=1, sram_size=SIZE, sram_banks=2, semaphores=32, transfers=2, slots=2)
        self.m = m = Module()
        m.submodules.network = self.network = network = NetworkInterface(config)
        m.submodules.sram = sram = Sram(SramConfig(size=SIZE, banks=2, ports=(64, 64, 64)))
        self.host, self.stuck, self.damaged = sram.port(2), Signal(32, init=1), Signal(32, init=1)
        wiring.connect(m, network.o, network.i)
        m.d.comb += [network.mesh.eq(0x101), network.result.ready.eq(1), self.host.response.ready.eq(1)]
        for number, client in enumerate((network.read, network.write)):
            wiring.connect(m, client, port := sram.port(number))
            address, hit = client.request.payload.address, Signal()
            m.d.sync += hit.eq(address == self.damaged)
            with m.If(address == self.stuck):
                m.d.comb += port.request.valid.eq(0)
            with m.If(hit):
                m.d.comb += client.response.payload.fault.eq(Fault.UNCORRECTABLE)

    def run(self, bench):
        async def prepared(ctx):
            self.ctx = ctx
            for line in range(LINES):
                await self.access(SOURCE + 64 * line, line + 1)
            await bench(ctx)

        simulator = Simulator(self.m)
        simulator.add_clock(1e-6)
        simulator.add_testbench(prepared)
        simulator.run()

    async def until(self, condition):
        for _ in range(PATIENCE):
            if self.ctx.get(condition):
                return
            await self.ctx.tick()
        raise AssertionError(f"{condition} stayed low")

    async def access(self, address, data=None):
        request, op = self.host.request, Op.READ if data is None else Op.WRITE
        self.ctx.set(request.payload, {"op": op, "address": address, "mask": 2**64 - 1, "data": data or 0})
        self.ctx.set(request.valid, 1)
        await self.until(request.ready)
        await self.ctx.tick()
        self.ctx.set(request.valid, 0)
        return self.ctx.get(self.host.response.payload.data)

    async def execute(self, name, operands=0):
        lane, (rs2, rs1) = self.network.dispatch[0], divmod(operands, 2**64)
        self.ctx.set(lane.payload, {"instruction": TABLE[name].match, "rs1": rs1, "rs2": rs2})
        await self.pulse(lane.valid)
        await self.until(self.network.result.valid)
        return self.ctx.get(self.network.result.payload.value)

    async def pulse(self, signal):
        await self.ctx.tick()
        self.ctx.set(signal, 1)
        await self.ctx.tick()
        self.ctx.set(signal, 0)

    async def start(self, kind):
        second, first = divmod(TRANSFER.const(transfer(kind)).as_bits(), 2**128)
        await self.execute("dma_set", first)
        await self.execute("dma_start", second)

    async def semaphores(self):
        return [await self.execute("sem_read", number) for number in (ARRIVED, SENT)]

    async def outcome(self):
        """Once it is idle: the two semaphores, the target's lines, and the fault's cause and value."""
        await self.until(self.network.idle)
        fault = self.ctx.get(self.network.fault)
        lines = [await self.access(TARGET + 64 * line) for line in range(LINES)]
        return await self.semaphores(), lines, fault.cause, fault.value


def transfer(kind):
    local, remote = (TARGET, SOURCE) if kind == Kind.PULL else (SOURCE, TARGET)
    semaphores = {"arrived": ARRIVED, "sent": SENT}
    return {"kind": kind, "local": local, "remote": remote, "bytes": 64 * LINES, "rows": 1, **semaphores}


COPIED = [1, 1], [1, 2, 3, 4], Cause.NONE, 0
either_way = pytest.mark.parametrize("kind", [Kind.PUSH, Kind.PULL])


@either_way
def test_a_semaphore_waits_for_its_last_line_however_long_that_takes(kind):
    async def bench(ctx):
        ctx.set(loop.stuck, SOURCE + 64 * (LINES - 1))
        await loop.start(kind)
        await ctx.tick().repeat(40)
        assert await loop.semaphores() == [0, 0]
        ctx.set(loop.stuck, TARGET + 64 * (LINES - 1))
        await ctx.tick().repeat(40)
        assert await loop.semaphores() == [0, 1]
        ctx.set(loop.stuck, 1)
        assert await loop.outcome() == COPIED

    (loop := Loop()).run(bench)


@either_way
def test_a_damaged_source_ends_its_transfer_and_no_other(kind):
    async def bench(ctx):
        ctx.set(loop.damaged, SOURCE + 64)
        await loop.start(kind)
        assert await loop.outcome() == ([0, 0], [1, 0, 0, 0], Cause.UNCORRECTABLE, SOURCE + 64)
        ctx.set(loop.damaged, 1)
        await loop.start(kind)
        assert await loop.outcome() == (*COPIED[:2], Cause.UNCORRECTABLE, SOURCE + 64)

    (loop := Loop()).run(bench)


@either_way
def test_a_failed_write_keeps_its_semaphore_down_until_clear(kind):
    async def bench(ctx):
        for sent, damaged in enumerate((TARGET, 1), 1):
            ctx.set(loop.damaged, damaged)
            await loop.start(kind)
            semaphores, _, *fault = await loop.outcome()
            assert (semaphores, fault) == ([0, sent], [Cause.UNCORRECTABLE, TARGET])
        await loop.pulse(loop.network.clear)
        await loop.start(kind)
        assert await loop.outcome() == COPIED

    (loop := Loop()).run(bench)


def test_an_endless_list_ends_at_damage_or_clear():
    async def bench(ctx):
        await loop.access(LIST, DESCRIPTOR.const({"transfer": transfer(Kind.PUSH), "next": LIST}).as_bits())
        ctx.set(loop.damaged, LIST)
        await loop.execute("dma_list", LIST)
        assert await loop.outcome() == ([0, 0], [0] * LINES, Cause.UNCORRECTABLE, LIST)
        assert ctx.get(loop.network.fault.descriptor) == LIST
        ctx.set(loop.damaged, 1)
        await loop.execute("dma_list", LIST)
        await loop.until(loop.network.dma_counters.transfers == 5)
        await loop.pulse(loop.network.clear)
        assert (await loop.outcome())[1:] == COPIED[1:]

    (loop := Loop()).run(bench)
