"""Constrained-random unit tests of the DMA's address generator and its check of a transfer.

A test's node has a small SRAM in a small mesh, so its programs leave most bits of an address, a length or a
coordinate at 0. Here each unit is driven alone, over the whole width of every field.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

from .....hw.common.sram.protocol import ADDRESS_BITS
from .....hw.config import LINE_BYTES, NodeConfig
from .....hw.d1.dma.packets import DRAM_ROWS, NO_SEMAPHORE, ROW_BITS, SEMAPHORE_BITS, TRANSFER, Kind
from .....hw.d1.dma.transfer_check import TransferCheck
from .....hw.d1.dma.walker import Walker
from .....hw.d1.guard import LINE_BITS
from .....hw.d1.scalar.ports import Cause
from .....hw.noc.link.flit import COORDINATE_BITS
from .....sim.golden.d1.guard import Guard
from .....sim.golden.d1.network import Mesh, Transfer
from .....sim.golden.noc.mesh import Rectangle
from ....kit import Beat, Rig, case
from ....kit.side_by_side import SideBySide

ADDRESSES = 1 << ADDRESS_BITS
CORNERS = tuple(f"nodes_{corner}" for corner in Rectangle._fields)


class DmaUnits(SideBySide):
    """The top level for these tests: a walker and a check."""

    def __init__(self, config: NodeConfig) -> None:
        check = TransferCheck(sram_size=config.sram_size, semaphores=config.semaphores)
        super().__init__(walker=Walker(), check=check)


def any_size(random: Random, bits: int) -> int:
    """A number of up to `bits` bits, whose length is uniform, so that small ones are as likely as large."""
    return random.getrandbits(random.randint(0, bits))


def steps_of(job: Beat) -> Iterator[Beat]:
    """The walker's reference model: the fields of each step that the sender uses."""
    context = {name: value for name, value in job.items() if name.startswith("context")}
    if not job["rows"] * job["bytes"]:
        yield context | {"empty": 1, "preload": 0, "last": 1}
        return
    for row in range(job["rows"]):
        source = (job["source"] + row * job["source_stride"]) % ADDRESSES
        target = (job["target"] + row * job["target_stride"]) % ADDRESSES
        end = target + job["bytes"]
        if source % LINE_BYTES > target % LINE_BYTES:
            yield context | {"empty": 0, "preload": 1, "last": 0, "source": source // LINE_BYTES}
        for line in range(target // LINE_BYTES, (end - 1) // LINE_BYTES + 1):
            written = range(max(target, line * LINE_BYTES), min(end, (line + 1) * LINE_BYTES))
            yield context | {
                "empty": 0,
                "preload": 0,
                "last": int(row == job["rows"] - 1 and written.stop == end),
                "source": (written[-1] - target + source) // LINE_BYTES,
                "target": line,
                "shift": (source - target - 1) % LINE_BYTES,
                "first_byte": written[0] % LINE_BYTES,
                "last_byte": written[-1] % LINE_BYTES,
            }


def random_job(random: Random) -> Beat:
    """No row wraps round the addresses, and many cross a high power of two, for the sake of the carries."""
    job = {f"context_{name}": random.getrandbits(COORDINATE_BITS) for name in CORNERS}
    job |= {f"context_{name}": random.getrandbits(SEMAPHORE_BITS) for name in ("arrived", "sent")}
    job |= {"context_kind": random.choice(list(Kind)).value}
    job |= {"bytes": 1 + any_size(random, 9), "rows": 1 + any_size(random, 2)}
    for end in ("source", "target"):
        while True:
            boundary = random.getrandbits(ADDRESS_BITS) & -(1 << random.randrange(ADDRESS_BITS))
            start = (boundary - any_size(random, 10)) % ADDRESSES
            stride = any_size(random, ADDRESS_BITS) * random.choice((1, -1)) % ADDRESSES
            starts = [(start + row * stride) % ADDRESSES for row in range(job["rows"])]
            if max(starts) + job["bytes"] <= ADDRESSES:
                break
        job |= {end: start, f"{end}_stride": stride}
    empty = [
        {"bytes": 0, "rows": any_size(random, ROW_BITS)},
        {"rows": 0, "bytes": any_size(random, ADDRESS_BITS)},
    ]
    return job | random.choice(empty) if random.random() < 0.15 else job


async def check_the_walker(rig: Rig[Any]) -> None:
    """A DRAM port has a walker too, and its testbench shares this."""
    random = rig.new_random()
    source, taken = rig.source("walker_i"), rig.monitor("walker_o")
    rig.sink("walker_o")
    steps, events = rig.scoreboard("walker_o"), rig.scoreboard("walker_transferred")
    jobs = [random_job(random) for _ in range(500)]
    low = {"source": 1, "target": 2, "source_stride": 3, "target_stride": 5}
    jobs += [
        random_job(random) | low | size for size in ({"bytes": 70_000, "rows": 1}, {"bytes": 1, "rows": 1100})
    ]
    for job in jobs:
        source.send(job)
        for step in steps_of(job):
            steps.expect(step, job)

    unreported, cycles = iter(jobs), 0

    def time_each_job() -> None:
        nonlocal cycles
        cycles += rig.read("walker_o_valid")
        assert rig.read("walker_busy") or not rig.read("walker_o_valid"), "it has a step and is not busy"
        if taken.transferred and taken.beats[-1]["last"]:
            job = next(unreported)
            event = {name: job[f"context_{name}"] for name in ("kind", *CORNERS)}
            events.expect(event | {"bytes": job["bytes"], "rows": job["rows"], "cycles": cycles}, job)
            cycles = 0

    rig.each_cycle(time_each_job)
    await rig.drain()
    await rig.step(2)
    assert not rig.read("walker_busy")

    # A job that is too long to finish must at least go on past where it would end without its top bit.
    for name, bits in (("bytes", ADDRESS_BITS), ("rows", ROW_BITS)):
        for bit in range(9, bits):
            job = random_job(random) | low | {"bytes": 100, "rows": 2}
            job[name] |= 1 << bit
            source.send(job)
            for step in islice(steps_of(job), 8):
                steps.expect(step, job)
            await rig.drain()
            await rig.reset()


@case(cycles=40_000, top=DmaUnits)
async def the_walker_steps_through_any_addresses(rig: Rig[NodeConfig]) -> None:
    await check_the_walker(rig)


def random_mesh(random: Random, config: NodeConfig) -> Mesh:
    """A mesh of any size, with guards that mostly lie in the SRAM. Only its first node has memory."""
    mesh = Mesh(1, 1, size=config.sram_size, semaphores=config.semaphores)
    mesh.columns, mesh.rows = (random.randrange(1, 1 << COORDINATE_BITS) for _ in range(2))
    mesh.dram_ports = random.getrandbits(DRAM_ROWS) | random.getrandbits(DRAM_ROWS)

    def bound() -> int:
        in_sram = random.randrange(config.sram_size // LINE_BYTES)
        return LINE_BYTES * (in_sram if random.random() < 0.8 else any_size(random, LINE_BITS))

    null_end = (bound() >> random.randrange(16)) & -LINE_BYTES  # Mostly low, or it would hide the others.
    mesh.guard = Guard(null_end, bound(), bound())
    return mesh


def near_a_limit(random: Random, mesh: Mesh, semaphores: int) -> Transfer:
    """A transfer that begins or ends within a byte of a bound, at one of its ends."""
    (x0, x1), (y0, y1) = (sorted(random.choices(range(size), k=2)) for size in (mesh.columns, mesh.rows))
    size_bits = mesh.size.bit_length() - 3
    rows = 1 + any_size(random, min(size_bits, ROW_BITS - 1))
    length = 1 + any_size(random, size_bits)
    bounds = (mesh.size, *vars(mesh.guard).values())
    fields = {
        name: random.choice((NO_SEMAPHORE, random.randrange(semaphores))) for name in ("arrived", "sent")
    }
    tight = random.choice(("local", "remote"))
    for end in ("local", "remote"):
        stride = random.randint(0, mesh.size // 2 // rows)
        extent = (rows - 1) * stride + length
        start = random.randint(0, mesh.size - extent)
        if end == tight:
            start = random.choice(bounds) - random.choice((0, extent)) + random.randint(-1, 1)
        fields |= {end: max(start, 0), f"{end}_stride": stride}
    if random.random() < 0.3:
        stride = random.randrange(ADDRESSES // rows)
        last_start = max(ADDRESSES - (rows - 1) * stride - length, 0)
        start = random.choice((last_start + random.randint(-1, 1), random.randint(0, last_start)))
        fields |= {"dram": random.randint(1, DRAM_ROWS + 1), "remote_stride": stride}
        fields["remote"] = random.choice((fields["remote"], start % ADDRESSES))
    return Transfer(random.choice(list(Kind)), Rectangle(x0, y0, x1, y1), bytes=length, rows=rows, **fields)


@case(cycles=50_000, top=DmaUnits)
async def the_check_gives_the_models_fault_on_each_side_of_every_limit(rig: Rig[NodeConfig]) -> None:
    """Half of the transfers have one bit of their descriptor flipped, and a few are empty."""
    random = rig.new_random()
    for _ in range(6000):
        mesh = random_mesh(random, rig.config)
        transfer = near_a_limit(random, mesh, rig.config.semaphores)
        transfer = Transfer.decode(
            transfer.encode() ^ random.getrandbits(1) << random.randrange(TRANSFER.size)
        )
        if random.random() < 0.05:
            transfer = replace(transfer, **{random.choice(("rows", "bytes")): 0})
        fields = {name: value for name, value in vars(transfer).items() if name != "nodes"}
        for name, value in (fields | dict(zip(CORNERS, transfer.nodes, strict=True))).items():
            rig.write(f"check_transfer_{name}", value)
        for name, address in vars(mesh.guard).items():
            rig.write(f"check_guard_{name}", address // LINE_BYTES)
        rig.write("check_mesh_columns", mesh.columns)
        rig.write("check_mesh_rows", mesh.rows)
        rig.write("check_mesh_dram_ports", mesh.dram_ports)
        rig.write("check_start", 1)
        await rig.step()
        rig.write("check_start", 0)
        expected = mesh.fault_for(transfer)
        digits = (max(transfer.rows % 2**ROW_BITS - 1, 0).bit_length() + 1) // 2
        for _ in range(1 + digits + bool(expected)):
            assert not rig.read("check_passed") and not rig.read("check_failed"), f"{transfer} ended early"
            await rig.step()

        assert (rig.read("check_passed"), rig.read("check_failed")) == (not expected, bool(expected)), (
            transfer
        )
        cause = Cause(rig.read("check_fault_cause"))
        got = None if cause == Cause.NONE else (cause, rig.read("check_fault_value"))
        assert got == expected, f"{transfer} with {mesh.guard} got {got}, not {expected}"
