"""Constrained-random tests of the scalar core's faults: any thread, any lane, anywhere in memory.

The lock-step checker says which instruction faults first, and with what cause and value.
"""

from random import Random

from ....hw.config import LINE_BYTES, ScalarConfig
from ....hw.d1.scalar.ports import Cause, State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import Assembler, Program
from .bench import Bench, on_core
from .bus_models import ModelMemory

ROOM = 2048
SOUND = ("addi x9, x9, 1", "xor x10, x9, x8", "ld x10, 0(x8)", "sd x9, 8(x8)", "mul x10, x9, x9", "custom0")
BRANCHES = ("beq x12, x0, 8", "bne x12, x0, 8", "jal x10, 4")
FAULTY = (
    *("lw x10, 2(x8)", "sd x9, 4(x8)", "ld x10, 0(x13)", "amoadd.d x10, x9, (x13)"),
    *("jalr x10, 0(x13)", "jal x10, 6", "bne x12, x0, 6", "add x2, x2, x13", "addi x2, x2, -8"),
)
"""x8 is a good address, x13 is that with a high bit set, and the stack pointer is at its limit."""


def thread_source(random: Random, data: int) -> str:
    """A division holds a few random instructions back, so that they then issue together."""
    bundle = (random.choice(random.choice((SOUND, SOUND, BRANCHES, FAULTY))) for _ in range(5))
    return f"""
        li x8, {data}; li x9, {random.getrandbits(31) - 2048}; addi x11, x0, 1; csrrw x0, stack_limit, x8
        slli x13, x11, {random.randrange(25, 64)}; add x13, x13, x8; addi x2, x8, 0
        div x12, x11, x11; add x12, x12, x12; {"; ".join(bundle)}; exit x9; exit x9
    """


def program_at(origin: int, sources: list[str], data: list[int]) -> Program:
    code = Assembler()
    code.here = origin
    code.fork(len(sources))
    for thread, source in enumerate(sources):
        code.text(f"thread_{thread}: {source}")
    for address in data:
        code.text(f".org {address}; .word 0")
    return code.program()


def data_lines(origin: int, threads: int) -> list[int]:
    return [origin + ROOM - LINE_BYTES * (1 + thread) for thread in range(threads)]


@case(cycles=60_000, when=on_core, top=ScalarCore)
async def of_the_instructions_that_issue_together_the_oldest_fault_wins(rig: Rig[ScalarConfig]) -> None:
    bench, random = Bench(rig), rig.new_random()
    causes = set()
    for _ in range(250):
        origin = bench.any_origin(ROOM)
        data = data_lines(origin, rig.config.threads)
        program = program_at(origin, [thread_source(random, address) for address in data], data)
        await bench.run(program, entry=origin)
        causes |= {bench.status(thread).cause for thread in range(rig.config.threads)}
    assert len(causes) == 6, f"the programs ended only with {causes}"


@case(cycles=10_000, when=on_core, top=ScalarCore)
async def an_uncorrectable_error_names_its_thread_s_load_and_address(rig: Rig[ScalarConfig]) -> None:
    bench, random = Bench(rig), rig.new_random()
    assert isinstance(bench.memory, ModelMemory)
    for _ in range(12):
        origin = bench.any_origin(ROOM)
        data = data_lines(origin, rig.config.threads)
        addresses = [line + random.randrange(LINE_BYTES) for line in data]
        bench.memory.damaged = {address & ~7 for address in addresses}
        sources = [f"li x8, {address}; load_{n}: lb x0, 0(x8); j 0" for n, address in enumerate(addresses)]
        await bench.load(program := program_at(origin, sources, data))
        await bench.start(entry=origin)
        await rig.until(lambda: rig.read("idle"))
        for thread, address in enumerate(addresses):
            expected = (State.FAULTED, Cause.UNCORRECTABLE, program.labels[f"load_{thread}"], address)
            assert bench.status(thread)[:4] == expected, f"thread {thread} is {bench.status(thread)}"
