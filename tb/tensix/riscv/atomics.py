"""Directed tests of the atomics of `tensix_riscv`, and of its trace of accesses. They run on `bench.py`."""

from itertools import product

from ....hw.tensix.isa import RAM_BASE
from ...kit import case
from .bench import FULL_SPEED, UNEVEN, RiscvBench, assemble
from .checker import RiscvRig

OLD, OPERAND = 0xFFFF_FF0C, 0x0000_010A
RESULTS = {
    **{"amoswap.w": OPERAND, "amoadd.w": 0x16, "amoand.w": 0x108, "amoor.w": 0xFFFF_FF0E},
    **{"amoxor.w": 0xFFFF_FE06, "amomin.w": OLD, "amomax.w": OPERAND, "amominu.w": OPERAND, "amomaxu.w": OLD},
}
"""What each leaves of `OLD` and `OPERAND`. They are written out here, so they check the model too."""


@case(cycles=2000)
async def each_atomic_returns_the_old_word_and_changes_only_its_own(rig: RiscvRig) -> None:
    bench, calls = RiscvBench(rig, UNEVEN), rig.monitor("call")
    for (name, new), address in product(RESULTS.items(), (0x1000, 0x1004)):
        await bench.run(
            f"""li x1, {address}; li x2, {OLD}; li x3, {OPERAND}; li x7, {address ^ 4}; sw x1, 0(x7)
            sw x2, 0(x1); {name} x4, x3, (x1); lw x5, 0(x1); lw x6, 0(x7)
            custom3 x0, x4, x5; custom3 x0, x6, x0; wfi"""
        )
        assert [(call["a"], call["b"]) for call in calls.beats[-2:]] == [(OLD, new), (address, 0)], name
        assert rig.monitor("accessed").beats[-3]["data"] == new, name


@case(cycles=20_000)
async def every_bit_decides_a_minimum_or_a_maximum_and_carries_in_a_sum(rig: RiscvRig) -> None:
    random, lines = rig.new_random(), ["li x1, 0x8000"]
    for bit, name in product(range(32), RESULTS):
        old = random.getrandbits(32)
        operand = old ^ 1 << bit ^ random.getrandbits(bit)
        operand ^= (name == "amoadd.w") * (2**32 - 1)
        lines.append(f"li x2, {old}; li x3, {operand}; sw x2, 0(x1); {name} x4, x3, (x1)")
    assert not await RiscvBench(rig, FULL_SPEED).run(";".join((*lines, "wfi")))


@case(cycles=300)
async def the_trace_has_each_access_to_l1_with_its_bytes(rig: RiscvRig) -> None:
    bench = RiscvBench(rig, UNEVEN)
    program = assemble(
        f"""li x1, 0x8182f384; li x2, {RAM_BASE}; addi x3, x0, 260; sw x1, 0(x2); lw x4, 0(x2)
        first: sw x1, 260(x0); lb x4, 261(x0); sh x1, 262(x0); lh x4, 262(x0); sb x3, 263(x0)
        amoadd.w x0, x3, (x3); wfi"""
    )
    await bench.run(program)
    expected = [
        *((260, 4, 0, 1, 0x8182_F384), (261, 1, 1, 0, 0xF3), (262, 2, 0, 1, 0xF384)),
        *((262, 2, 1, 0, 0xF384), (263, 1, 0, 1, 4), (260, 4, 1, 1, 0x0484_F384 + 260)),
    ]
    found = [tuple(beat.values()) for beat in rig.monitor("accessed").beats]
    assert found == [(program.labels["first"] + 4 * n, *fields) for n, fields in enumerate(expected)]
