"""Directed tests of `d1_vector` for corner cases that the random programs seldom reach.

One gives a fused multiply-add every combination of special FP32 values, and reads the exception flags after
each. The other tries every atomic on the host port. Both run on `bench.py`.
"""

from itertools import product

from ....hw.common.sram.protocol import AtomicSize
from ....hw.common.sram.protocol import Op as SramOp
from ....hw.config import LINE_BYTES, VectorConfig
from ....sim.golden.sram import atomic
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import Bench, has_room
from .ops import op

SPECIALS = (
    0x0000_0000,
    0x0000_0001,
    0xBF80_0000,
    0x7F7F_FFFF,
    0x7F80_0000,
    0xFF80_0000,
    0x7FC0_0000,
    0x7F80_0001,
)


@case(cycles=with_clearing(20_000), when=has_room)
async def every_mix_of_special_values_raises_its_own_flags(rig: Rig[VectorConfig]) -> None:
    """Flags are sticky and shared by the lanes, so among random values one that is missing goes unseen."""
    bench, result = Bench(rig), len(SPECIALS)
    await bench.prepare()
    bench.send(0, [op("vsplat", vd=vd, size=2, rs1=value) for vd, value in enumerate(SPECIALS)])
    for a, b, c in product(range(len(SPECIALS)), repeat=3):
        steps = [op("vmove", vd=result, va=c), op("vfmadd", vd=result, va=a, vb=b), op("vflags", rs1=-1)]
        bench.send(0, steps)
    await bench.finish()


@case(cycles=with_clearing(5000), when=has_room)
async def the_host_has_every_atomic(rig: Rig[VectorConfig]) -> None:
    bench, responses = Bench(rig), rig.monitor("host_response")
    random, line = bench.random, bench.arena.scratch(0).start
    atomics = [each for each in SramOp if each not in (SramOp.READ, SramOp.WRITE)]
    for operation, size, _ in product(atomics, AtomicSize, range(3)):
        width = 4 if size == AtomicSize.BITS_32 else 8
        address = line + random.randrange(0, LINE_BYTES, width)
        await bench.load({line: random.randbytes(LINE_BYTES)})
        old = int.from_bytes(bench.checker.memory[address : address + width], "little")
        operand, compare = random.getrandbits(8 * width), old ^ random.getrandbits(1)
        await bench.memory.access(operation, address, data=operand, compare=compare, atomic_size=size.value)
        assert responses.beats[-1]["data"] == old, f"{operation} gave {responses.beats[-1]}, not {old:#x}"
        new = atomic(operation, 8 * width, old, operand, compare)
        bench.checker.memory[address : address + width] = new.to_bytes(width, "little")
        await bench.check_memory([line])
