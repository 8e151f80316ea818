"""Sweeps of `tensix_riscv` over what its random programs seldom reach.

Those are small, lie at low addresses and have few illegal words. These tests run on `bench.py` too, so the
model checks each result and trap.
"""

from itertools import pairwise, product

from amaranth.utils import exact_log2

from ....hw.config import LINE_BYTES
from ....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES, instructions
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import RAM_BASE
from ....hw.tensix.riscv.isa import VECTOR_ROWS, in_program
from ....hw.tensix.sfpu.isa import IMMEDIATE, Opcode
from ....sim.golden.tensix.riscv import ABSENT, LARGEST_L1, Trap
from ...kit import case
from .bench import FULL_SPEED, L1_BYTES, TRAPS, RiscvBench
from .checker import RiscvRig

JAL_REACH = 2**20
BRANCH_REACH = 2**12


@case(cycles=3000)
async def code_runs_anywhere_in_the_largest_l1(rig: RiscvRig) -> None:
    """It hops among random addresses by each kind of jump, and shows its `pc` in every way at each."""
    bench, random = RiscvBench(rig, FULL_SPEED, l1_size=LARGEST_L1), rig.new_random()
    # Each hop has a region to itself, in which it also branches from one half to the other.
    regions = random.sample(range(BRANCH_REACH, LARGEST_L1, BRANCH_REACH), 32)
    lines = []
    for number, (region, following) in enumerate(pairwise(regions)):
        half = BRANCH_REACH // 2
        first, second = (
            region + start + random.randrange(0, half - LINE_BYTES, INSTRUCTION_BYTES)
            for start in random.sample((0, half), 2)
        )
        if abs(following - region) + BRANCH_REACH < JAL_REACH:
            leave = f"jal x1, hop_{number + 1}"
        else:
            leave = f"li x2, hop_{number + 1}; jalr x1, 0(x2)"
        lines.append(
            f""".org {first}; hop_{number}: auipc x3, {random.getrandbits(20)}; custom3 x4, x1, x3
            beq x0, x0, {second - first - 2 * INSTRUCTION_BYTES}
            .org {second}; sw x1, 0(x0); jal x5, {random.randrange(2 - JAL_REACH, JAL_REACH, 4)}; {leave}"""
        )
    lines.append(f".org {regions[-1]}; hop_{len(lines)}: wfi; .org {LINE_BYTES}; li x1, hop_0; ret")
    traps = await bench.run(";".join(lines), [Cause.MISALIGNED_ACCESS], boot=LINE_BYTES)
    assert len(traps) == len(regions) - 1 and rig.read("pc") == regions[-1] + INSTRUCTION_BYTES


@case(cycles=3000)
async def a_refused_store_is_named_at_any_pc_and_address(rig: RiscvRig) -> None:
    size = LARGEST_L1 * 3 // 4
    bench, random = RiscvBench(rig, FULL_SPEED, l1_size=size), rig.new_random()
    for _ in range(16):
        boot, address = random.randrange(0, size - LINE_BYTES, 4), random.randrange(size, LARGEST_L1)
        traps = await bench.run(f".org {boot}; li x1, {address}; sb x1, 0(x1); wfi", boot=boot)
        assert traps == [Trap(Cause.BAD_ACCESS, boot + 2 * INSTRUCTION_BYTES, address)]


@case(cycles=3000)
async def the_pc_has_all_32_bits(rig: RiscvRig) -> None:
    """Beyond L1 every word is illegal. If that is tolerated, the `pc` counts on, here through each carry."""
    bench, random = RiscvBench(rig, FULL_SPEED), rig.new_random()
    for bit in range(exact_log2(L1_BYTES) + 1, 33):
        target = random.randrange(L1_BYTES, 2**32, INSTRUCTION_BYTES)
        assert await bench.run(f"li x1, {target}; ret") == [Trap(Cause.ILLEGAL_INSTRUCTION, target, 0)]
        carry = (random.getrandbits(32) | 1) << bit
        await bench.start((carry - INSTRUCTION_BYTES) % 2**32, TRAPS)
        await rig.until(lambda carry=carry: rig.read("pc") == carry % 2**32)
        await bench.reset()


@case(cycles=3000)
async def an_address_one_bit_outside_a_memory_traps(rig: RiscvRig) -> None:
    bench, random = RiscvBench(rig, FULL_SPEED), rig.new_random()
    addresses = [RAM_BASE ^ 1 << bit for bit in range(exact_log2(rig.config.ram_size), 32)]
    addresses += [1 << bit for bit in range(exact_log2(L1_BYTES), 32)]
    lines = []
    for address in addresses:
        offset = random.randrange(-2048, 2048, 4)
        base = (address + random.randrange(0, rig.config.ram_size, 4) - offset) % 2**32
        lines.append(f"li x1, {base}; {random.choice(('lw', 'sw'))} x2, {offset}(x1)")
        lines.append(f"li x1, {random.getrandbits(32) | 2}; jalr x2, {offset}(x1)")
    traps = await bench.run(";".join((*lines, "wfi")), TRAPS)
    assert [trap.cause for trap in traps] == [Cause.BAD_ACCESS, Cause.MISALIGNED_ACCESS] * len(addresses)


@case(cycles=5000)
async def every_word_near_an_instruction_is_illegal(rig: RiscvRig) -> None:
    """Flips each fixed bit of each instruction, and tries each opcode with each `funct3`."""
    bench, random = RiscvBench(rig, FULL_SPEED), rig.new_random()
    table = instructions(32)
    words = [
        (row.match | random.getrandbits(32) & ~row.mask) ^ 1 << bit
        for row, bit in product(table, range(FIELDS["opcode"].width, 32))
        if row.mask >> bit & 1
    ]
    words += [row.match | random.getrandbits(32) & ~row.mask for row in table]
    funct3 = FIELDS["funct3"]
    chosen = FIELDS.const({"opcode": 0x7F, "funct3": 7}).as_bits()
    for opcode in range(2 ** FIELDS["opcode"].width):
        # An opcode whose low bits are not both set is a compressed instruction's, whatever its `funct3`.
        codes = range(2**funct3.width) if opcode % 4 == 3 else [random.getrandbits(funct3.width)]
        words += [random.getrandbits(32) & ~chosen | code << funct3.offset | opcode for code in codes]
    legal = [row for row in table if not row.name.startswith(ABSENT)] + [*VECTOR_ROWS]
    illegal = [word for word in words if not any(word & row.mask == row.match for row in legal)]
    source = "".join(f".word {word};" for word in illegal)
    traps = await bench.run(source + "wfi", [Cause.ILLEGAL_INSTRUCTION])
    assert [trap.address for trap in traps] == illegal


@case(cycles=5000)
async def only_the_vector_units_opcodes_are_legal_in_a_program(rig: RiscvRig) -> None:
    """Tries each top byte that does not make the word a RISC-V instruction, with registers that are not 0."""
    bench, random = RiscvBench(rig, FULL_SPEED), rig.new_random()
    offset = IMMEDIATE["opcode"].offset
    tried = [opcode << offset | random.getrandbits(offset) for opcode in range(0xC0) for _ in range(2)]
    lines = [f"addi x{number}, x0, {-number}" for number in range(32)]
    lines += [f".word {in_program(word)}" for word in tried]
    lines += [f"addi x{number}, x{number}, 0" for number in range(32)]
    traps = await bench.run(";".join((*lines, "wfi")), [Cause.ILLEGAL_INSTRUCTION])
    legal = [word for word in tried if word >> offset in set(Opcode)]
    assert [call["a"] for call in rig.monitor("call").beats] == legal
    assert [trap.address for trap in traps] == [in_program(word) for word in tried if word not in legal]


@case(cycles=5000)
async def long_divisors_meet_every_quotient_digit(rig: RiscvRig) -> None:
    """Only a remainder shows a low bit of a long divisor's multiples, as the quotient has so few digits."""
    random, lines = rig.new_random(), []
    for size, digit, _ in product(range(24, 33), (1, 2, 3), range(3)):
        divisor = min(random.getrandbits(size), random.randrange(2**32 // (digit + 1), 2**32 // digit)) or 1
        quotient = random.randrange(0, max(2**32 // divisor - digit, 1), 4) + digit
        dividend = min(quotient * divisor + random.randrange(divisor), 2**32 - 1)
        lines.append(f"li x5, {dividend}; li x6, {divisor}; remu x7, x5, x6")
    await RiscvBench(rig, FULL_SPEED).run(";".join((*lines, "wfi")))
