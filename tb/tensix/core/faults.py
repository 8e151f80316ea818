"""Directed tests of `tensix_core`'s faults and warnings, which run on `bench.py`.

A "mistake" is a short program that misuses one unit, with the cause that the core must report. Those with
`Cause.NONE` are legal programs just inside a limit. Each fault is tried both as fatal and as "tolerated",
which makes it a warning.
"""

from collections.abc import Iterator

from ....hw.config import L1_SIZES, LINE_BYTES, TensixCoreConfig
from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.faults import WARNINGS, Cause
from ....hw.tensix.isa import DATA_MOVERS, Control, Group, Processor
from ....hw.tensix.math.ports import HALF_TILES, DrainOp, MathOp, MatrixOp
from ....hw.tensix.noc_ports import noc_address
from ....hw.tensix.tiles import TILE, TILE_BYTES, DataFormat
from .bench import Bench, CoreRig, core_case
from .code import (
    BUFFERS,
    DATA,
    RESULT,
    SCRATCH,
    aim,
    buffer,
    call,
    control,
    drain,
    math,
    matrix,
    noc,
    note,
    pack,
    repeat,
    set_up,
    unpack,
)

BRISC, NCRISC, UNPACK, MATH, PACK = Processor
NocOp = noc_ports.Op
Mistake = tuple[Cause, dict[Processor, str]]
BF16, LONG = DataFormat.Float16_b, 4096
TWO_PAGES = set_up(1, BUFFERS, LONG, 2)


def then_sleep(mistake: str) -> str:
    """Adds an endless wait after a mistake that is detected late.

    Without it, how far the processor gets before the fault would depend on timing.
    """
    return set_up(3, SCRATCH, 4, 1) + mistake + buffer(Op.WAIT, 3)


def buffer_mistakes(config: TensixCoreConfig) -> Iterator[tuple[Cause, str]]:
    yield Cause.NO_SUCH_BUFFER, buffer(Op.WAIT, 1)
    yield Cause.NO_SUCH_BUFFER, TWO_PAGES + buffer(Op.PUSH, 65)
    yield Cause.NO_SUCH_BUFFER, set_up(config.buffers, BUFFERS, LONG, 1)
    yield Cause.BAD_BUFFER, set_up(1, config.l1_size - LONG + 1, LONG, 1)
    yield Cause.BAD_BUFFER, set_up(1, 1 << 22, LONG, 1)
    yield Cause.NONE, set_up(1, config.l1_size - LONG, LONG, 1)
    yield Cause.NEVER_MET, TWO_PAGES + buffer(Op.RESERVE, 1, 3)
    yield Cause.NEVER_MET, TWO_PAGES + buffer(Op.RESERVE, 1, 1 << 16)
    yield Cause.PAST_END, TWO_PAGES + buffer(Op.PUSH, 1) + buffer(Op.POP, 1) + buffer(Op.PUSH, 1, 2)
    yield Cause.PAST_END, TWO_PAGES + buffer(Op.POP, 1, 1 << 16)
    yield Cause.NONE, TWO_PAGES + buffer(Op.RESERVABLE, 1, 1 << 16)
    yield Cause.PUSH_INTO_FULL, TWO_PAGES + buffer(Op.PUSH, 1, 2) + buffer(Op.PUSH, 1)
    yield Cause.POP_OF_UNPUSHED, TWO_PAGES + buffer(Op.POP, 1)


def processor_mistakes(config: TensixCoreConfig) -> Iterator[tuple[Cause, str]]:
    yield Cause.ILLEGAL_INSTRUCTION, "ecall;"
    yield Cause.ASSERTION, "ebreak;"
    yield Cause.MISALIGNED_ACCESS, "lw x5, 2(x0);"
    yield Cause.BAD_ACCESS, f"li x5, {L1_SIZES[-1]}; sw x0, 0(x5);"
    yield Cause.BAD_ACCESS, f"li x5, {config.l1_size}; lw x5, 0(x5);"
    yield Cause.NO_SUCH_ARGUMENT, control(Control.RAISE, Cause.NO_SUCH_ARGUMENT.value, 7)
    for cause in (Cause.READ_PAST_TENSOR, Cause.WRONG_PAGE_SIZE, Cause.WRITE_PAST_TENSOR):
        yield cause, control(Control.RAISE, cause.value, 1)
    yield Cause.ILLEGAL_COMMAND, control(Control.RAISE, 32 + Cause.ASSERTION.value)


def noc_mistakes(config: TensixCoreConfig, on: int) -> Iterator[tuple[Cause, str]]:
    def copy(op: NocOp, remote: int, local: int = BUFFERS, length: int = LONG, **flags: bool) -> str:
        return aim(remote) + noc(op, local, length, on=on, **flags)

    landed, sent = noc(NocOp.READ_BARRIER, on=on), noc(NocOp.WRITE_BARRIER, on=on)
    yield Cause.INCONGRUENT, copy(NocOp.READ, DATA + 4, length=100) + landed
    yield Cause.INCONGRUENT, noc(NocOp.SEMAPHORE_SET, SCRATCH + 2, 5, on=on)
    yield Cause.NO_SUCH_NODE, copy(NocOp.WRITE, noc_address(1, 0, DATA))
    yield Cause.NO_SUCH_ADDRESS, copy(NocOp.READ, DATA, config.l1_size - LINE_BYTES)
    yield Cause.NO_SUCH_ADDRESS, then_sleep(copy(NocOp.READ, config.l1_size))
    yield Cause.ILLEGAL_COMMAND, copy(NocOp.READ, DATA, multicast=True)
    for dests, cause in ((1, Cause.NONE), (1 << 16 | 1, Cause.MULTICAST_COUNT)):
        multicast = copy(NocOp.WRITE, DATA, multicast=True, loopback=True)
        yield cause, then_sleep(control(Control.DESTS, dests) + multicast)
    yield Cause.PUSH_WHILE_FILLING, TWO_PAGES + copy(NocOp.READ, DATA) + buffer(Op.PUSH, 1) + landed
    filled = set_up(1, BUFFERS, LONG, 2, filled=True)
    yield Cause.POP_WHILE_UNSENT, filled + copy(NocOp.WRITE, DATA) + buffer(Op.POP, 1) + sent
    leaving = copy(NocOp.READ, DATA, BUFFERS + LONG + LINE_BYTES)
    yield Cause.TRANSFER_LEAVES_BUFFER, TWO_PAGES + then_sleep(leaving)


def engine_mistakes(config: TensixCoreConfig) -> Iterator[Mistake]:
    strided = (TILE - 1) * 3 * LINE_BYTES + TILE_BYTES[DataFormat.Float32] // TILE
    for format, stride, size in (
        (BF16, 0, TILE_BYTES[BF16]),
        (DataFormat.Bfp4_b, 3, TILE_BYTES[DataFormat.Bfp4_b]),
        (DataFormat.Float32, 3, strided),
    ):
        for excess, cause in ((0, Cause.NONE), (LINE_BYTES, Cause.BAD_TILE_ADDRESS)):
            yield cause, {UNPACK: unpack(1, config.l1_size - size + excess, format, stride=stride)}
    blank, send = math(MathOp.ACQUIRE) + math(MathOp.COMMIT), drain(DrainOp.WAIT) + drain(DrainOp.SEND)
    yield Cause.BAD_TILE_ADDRESS, {PACK: pack(DATA + 16, BF16)}
    yield Cause.BAD_TILE_ADDRESS, {MATH: blank, PACK: send + pack(1 << 22 | DATA, BF16)}
    yield Cause.DST_INDEX, {MATH: math(MathOp.TILES, 1, HALF_TILES)}
    yield Cause.DST_INDEX, {MATH: blank, PACK: drain(DrainOp.WAIT) + drain(DrainOp.SEND, HALF_TILES)}
    yield Cause.DST_INDEX, {MATH: blank, PACK: drain(DrainOp.WAIT) + drain(DrainOp.TILES, 1, HALF_TILES)}
    yield Cause.UNMATCHED_COMMIT, {MATH: math(MathOp.COMMIT)}
    yield Cause.UNMATCHED_RELEASE, {PACK: drain(DrainOp.RELEASE)}
    yield Cause.MATH_WITHOUT_ACQUIRE, {MATH: matrix(MatrixOp.BLANK)}
    yield Cause.PACK_WITHOUT_WAIT, {MATH: blank, PACK: pack(DATA, BF16) + drain(DrainOp.SEND)}


async def try_each(bench: Bench, mistakes: list[Mistake]) -> None:
    """Runs each mistake from reset, and checks the cause. A fault is run again with its cause tolerated.

    The last processor of each makes the mistake, and then a `note`, which shows whether it went on.
    """
    for cause, sources in mistakes:
        *_, (last, source) = sources.items()
        is_fault = cause is not Cause.NONE and cause.value not in WARNINGS
        for tolerated in ([], [cause])[: 1 + is_fault]:
            await bench.reset()
            bench.tolerate(tolerated)
            causes = await bench.run(sources | {last: source + note(RESULT)})
            assert (causes or [Cause.NONE])[0] is cause, f"{sources} gives {causes}, not {cause}"
            assert bench.rig.read("fault_cause") == cause.value * (is_fault and not tolerated)


@core_case(cycles=20_000)
async def any_processor_s_mistake_is_named_with_its_pc(rig: CoreRig) -> None:
    bench = Bench(rig)
    mistakes = [*buffer_mistakes(rig.config), *processor_mistakes(rig.config)]
    await try_each(bench, [(cause, {bench.random.choice([*Processor]): text}) for cause, text in mistakes])


@core_case(cycles=20_000)
async def a_data_mover_s_mistake_is_named_even_when_found_late(rig: CoreRig) -> None:
    bench = Bench(rig)
    for mover, on in zip(DATA_MOVERS, bench.random.sample((0, 1), 2), strict=True):
        await try_each(bench, [(cause, {mover: text}) for cause, text in noc_mistakes(rig.config, on)])


@core_case(cycles=20_000)
async def the_tile_engine_s_mistakes_are_named(rig: CoreRig) -> None:
    await try_each(Bench(rig), [*engine_mistakes(rig.config)])


def exists(processor: Processor, group: int, function: int) -> bool:
    """Whether this group and function make a legal call for `processor`."""
    nocs = (Group.NOC_0.value, Group.NOC_1.value)
    if processor in DATA_MOVERS and group in nocs:
        return function % 16 < len(NocOp)
    counts = {Group.CONTROL.value: len(Control), Group.BUFFER.value: len(Op)}
    counts |= {
        UNPACK: {Group.UNPACK.value: 2},
        MATH: {Group.MATH.value: MathOp.VECTOR.value, Group.VECTOR.value: 1},
        PACK: {Group.PACK.value: DrainOp.VECTOR.value, Group.VECTOR.value: 1},
    }.get(processor, {})
    return function < counts.get(group, 0)


@core_case(cycles=5_000)
async def a_call_that_is_unknown_or_another_s_is_illegal(rig: CoreRig) -> None:
    """All five report at once, and none of their incidents may be lost."""
    bench = Bench(rig)
    bench.tolerate([Cause.ILLEGAL_COMMAND])
    codes = [(group, function) for group in range(8) for function in (*range(9), 12, 15, 16, 32, 64)]
    calls = {p: [call(*code) for code in codes if not exists(p, *code)] for p in Processor}
    causes = await bench.run({processor: "".join(each) for processor, each in calls.items()})
    assert causes == [Cause.ILLEGAL_COMMAND] * sum(map(len, calls.values()))


@core_case(cycles=3_000)
async def a_fault_halts_all_five_until_reset(rig: CoreRig) -> None:
    bench = Bench(rig)
    for culprit in Processor:
        sources = {processor: repeat(1000, "nop") + note(1) for processor in Processor}
        await bench.run(sources | {culprit: repeat(10, "nop") + "ebreak"})
        assert rig.read("fault_processor") == culprit
        await bench.start(Processor)
        await bench.settle()
        await bench.reset()
        await bench.run({processor: note(processor) for processor in Processor})
