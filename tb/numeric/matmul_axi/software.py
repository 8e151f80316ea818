"""Tests of what software sees: the registers, the interrupt and the C driver."""

import struct
from dataclasses import replace
from itertools import product

from cocotbext.axi import AxiResp

from ....hw.common.register_map import Access
from ....hw.config import LINE_BYTES
from ....hw.numeric.matmul_axi.registers import IDENTITY, OFFSET_BITS, REGISTERS, Result
from ....sim.golden.matmul.peripheral import Job
from ...kit import case
from ...kit.firmware import BASE, Firmware
from .bench import Bench
from .host import DONE, ERROR, START, AxiRig, job_registers
from .regression import patience

BUSY = -1


@case(cycles=20_000)
async def each_register_keeps_its_own_bits_and_no_other_address_answers(rig: AxiRig) -> None:
    """Several writes, of any bytes, are in flight at once, and then several reads."""
    bench, config = Bench(rig), rig.config
    host, random = bench.host, bench.random
    by_offset = {each.offset: each for each in REGISTERS}
    held = dict.fromkeys(by_offset, 0)
    held[REGISTERS["id"].offset] = IDENTITY
    held[REGISTERS["config"].offset] = (
        config.address_bits | config.data_bytes << 8 | config.engine.macs_per_cycle << 16
    )
    offsets = range(0, 1 << OFFSET_BITS, 4)
    for slow in ("", *host.stall):
        host.stall = {name: 0.7 if name == slow else 0.2 * bool(slow) for name in host.stall}
        writes, expected = [], []
        for offset in random.sample(offsets, len(offsets)) if not slow else [*by_offset]:
            first = random.choice((0, random.randrange(4)))
            content = random.randbytes(random.choice((4 - first, random.randint(1, 4 - first))))
            register = by_offset.get(offset)
            if register and register.access is Access.PULSE:
                content = bytes([content[0] & ~START]) + content[1:]
            writes.append(host.master.init_write(offset + first, content))
            is_writable = register and register.access is not Access.READ_ONLY
            expected.append(AxiResp.OKAY if is_writable else AxiResp.SLVERR)
            if register and register.access is Access.READ_WRITE:
                word = bytearray(held[offset].to_bytes(4, "little"))
                word[first : first + len(content)] = content
                held[offset] = int.from_bytes(word, "little") & register.mask
        assert [result.resp for result in await host.results(writes)] == expected
        for result in await host.results([host.master.init_read(offset, 4) for offset in offsets]):
            wanted = held.get(result.address, 0), AxiResp.OKAY if result.address in held else AxiResp.SLVERR
            assert (int.from_bytes(result.data, "little"), result.resp) == wanted, f"at {result.address:#x}"


@case(cycles=patience)
async def a_running_job_s_registers_are_locked(rig: AxiRig) -> None:
    bench = Bench(rig)
    job = bench.prepare(bench.jobs.draw(5, 6, 7))
    values = job_registers(job)
    bench.memory.stall["r"] = 1
    await bench.start(job)
    assert await bench.host.get("status") == [1]
    await bench.host.set({name: value ^ 0x11 for name, value in values.items()}, AxiResp.SLVERR)
    await bench.host.set({"control": START, "irq_enable": DONE})  # A second start is ignored.
    assert await bench.host.get(*values) == list(values.values())
    bench.memory.stall["r"] = 0
    await bench.finish()

    # The registers still describe it, so one write runs it again.
    bench.expect(job)
    await bench.host.set({"control": START})
    await bench.finish()


@case(cycles=10_000)
async def irq_follows_the_events_that_are_enabled(rig: AxiRig) -> None:
    bench = Bench(rig)
    host = bench.host
    await host.set(job_registers(bench.jobs.dense(1, 1, 1)))
    for events, cleared in ((DONE, ERROR), (ERROR, DONE), (DONE | ERROR, DONE), (DONE | ERROR, ERROR)):
        for event, rows in ((DONE, 1), (ERROR, 0)):
            if events & event:
                await host.set({"m": rows, "control": START})
                while (await host.get("status"))[0] & 1:
                    pass
        for clears, enabled in product((False, True), range(4)):
            await host.set({"irq_enable": enabled, "irq_status": cleared * clears})
            pending = events & ~(cleared * clears)
            assert await host.get("irq_status") == [pending]
            assert rig.read("irq") == bool(pending & enabled), f"events {pending}, enables {enabled}"
        await host.set({"irq_status": DONE | ERROR})


def c_struct(job: Job) -> bytes:
    """A `matmul_axi_job`."""
    a, b, c = job.a, job.b, job.c
    places = (a.address, b.address, c.address, a.stride, b.stride, c.stride)
    return struct.pack(
        "<3Q10I?", *places, job.m, job.k, job.n, a.format, b.format, a.bias, b.bias, job.accumulate
    )


@case(cycles=patience)
async def the_driver_runs_jobs_and_reports_their_errors(rig: AxiRig) -> None:
    bench = Bench(rig)
    firmware = Firmware(rig, "matmul_axi", bench.host.master)
    bench.disturb(0.2)

    async def call(function: str, job: Job | None = None) -> int:
        return await firmware.call(function, BASE, *([firmware.place(c_struct(job))] if job else []))

    assert await call("is_present") and not await firmware.call("is_present", BASE + 4)
    for accumulate in (False, True):
        assert await call("run", job := bench.prepare(bench.jobs.draw(5, 11, 9, accumulate=accumulate))) == 0
        assert await bench.host.get(*job_registers(job)) == list(job_registers(job).values())
        bench.check_traffic()

    # By interrupt. The last job's event is still set, and must not be taken for this one's.
    await firmware.call("enable_irq", BASE, DONE | ERROR)
    job = bench.prepare(bench.jobs.draw(9, 20, 10))
    assert await call("start", job) == Result.OK.value
    assert (
        not rig.read("irq")
        and await call("poll") == await call("start", job) == await call("run", job) == BUSY
    )
    await rig.until(lambda: rig.read("irq"))
    assert await call("acknowledge") == DONE and not rig.read("irq")
    assert await call("poll") == await call("abort") == Result.OK.value
    bench.check_traffic()

    assert await call("run", replace(job, k=1 << 16)) == Result.BAD_SHAPE.value
    for name, fields in product("ab", ({"bias": 64}, {"format": 17})):
        too_large = replace(job, **{name: replace(getattr(job, name), **fields)})
        assert await call("run", too_large) == Result.BAD_FORMAT.value
    bench.expect(job)
    assert await call("start", job) == Result.OK.value and await call("abort") == Result.ABORTED.value
    bench.check_traffic(whole=False)

    bench.broken.add(job.a.address // LINE_BYTES)
    assert await call("run", job) == Result.READ_ERROR.value
    assert await call("fault_address") % (1 << 64) == job.a.address & -rig.config.data_bytes
    assert await call("acknowledge") == ERROR
