"""Directed tests of `d1_node`'s faults: those that stop a thread, and those that the node finds later.

Most are boundary tests. Each faulting transfer or instruction is paired with a "near miss": the closest legal
one, which must not fault. Such a pair, with its cause, is a `Trial`. The tests run on `bench.py`.
"""

from collections.abc import Sequence
from dataclasses import replace

from cocotbext.axi import AxiResp

from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.dma.packets import LARGEST_COUNT, MOST_ROWS, NO_SEMAPHORE, Kind
from ....hw.d1.isa import FIELDS
from ....hw.d1.scalar.ports import Cause
from ....hw.numeric.formats import Format
from ....sim.golden.d1.commands import NodeFault
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ..vector.ops import BF16, Op, op
from .bench import Bench, NodeRig, node_case
from .code import Code
from .top import COLUMNS, HERE, ROWS
from .transfers import SOURCES

PEER = (1, 1)
PUSH = Transfer(Kind.PUSH, Rectangle.at(PEER), SOURCES.start, 0x5000, 100, arrived=1, sent=2)
PULL, MULTICAST = replace(PUSH, kind=Kind.PULL, local=0x3800), replace(PUSH, kind=Kind.MULTICAST)
Trial = tuple[Cause, Transfer | Op, Transfer | Op]
"""A cause, what has it, and the nearest thing that does not."""


def transfer_trials(config: NodeConfig) -> list[Trial]:
    """A faulting transfer and its near miss, for each check that the node makes of a transfer."""
    size, far = config.sram_size, Rectangle.at((COLUMNS - 1, ROWS - 1))

    def trial(cause: Cause, base: Transfer, **changes: tuple[object, object]) -> Trial:
        bad, good = (replace(base, **{name: pair[n] for name, pair in changes.items()}) for n in (0, 1))
        return cause, bad, good

    rows = replace(PUSH, rows=3)
    return [
        trial(Cause.BAD_DESCRIPTOR, PUSH, kind=(0, 1)),
        trial(Cause.BAD_DESCRIPTOR, PUSH, kind=(129, 3)),
        trial(Cause.BAD_DESCRIPTOR, replace(PUSH, bytes=0), rows=(MOST_ROWS + 1, MOST_ROWS)),
        trial(Cause.OUTSIDE_MESH, PUSH, nodes=(Rectangle.at((COLUMNS, 0)), far)),
        trial(Cause.OUTSIDE_MESH, PULL, nodes=(Rectangle.at((0, ROWS)), far)),
        trial(Cause.OUTSIDE_MESH, MULTICAST, nodes=(Rectangle(0, 0, 1, ROWS), Rectangle(0, 0, 1, ROWS - 1))),
        trial(Cause.OUTSIDE_MESH, MULTICAST, nodes=(Rectangle(2, 1, 1, 1), Rectangle.at(HERE))),
        trial(Cause.BAD_SEMAPHORE, PUSH, arrived=(config.semaphores, config.semaphores - 1)),
        trial(Cause.BAD_SEMAPHORE, PULL, sent=(NO_SEMAPHORE - 1, NO_SEMAPHORE)),
        trial(Cause.LOCAL_OUT_OF_RANGE, PUSH, local=(size - 99, size - 100)),
        trial(Cause.LOCAL_OUT_OF_RANGE, PULL, local=(size - 99, size - 100)),
        trial(Cause.LOCAL_OUT_OF_RANGE, replace(PUSH, local=2**32 - 1), bytes=(2, 0)),
        trial(Cause.LOCAL_OUT_OF_RANGE, replace(PUSH, local_stride=2**31), rows=(3, 1)),
        trial(Cause.REMOTE_OUT_OF_RANGE, PULL, remote=(size - 99, size - 100)),
        trial(Cause.REMOTE_OUT_OF_RANGE, replace(rows, remote=size - 500), remote_stride=(201, 200)),
    ]


def instruction_trials(config: NodeConfig) -> list[Trial]:
    """Faulting network and vector instructions, each with its near miss."""
    size, count = config.sram_size, config.semaphores
    taking = op("sem_take", rs1=5, rs2=LARGEST_COUNT)
    sizing, loading = op("mesh_size"), op("vload", vd=3, rs1=size - LINE_BYTES)
    return [
        (Cause.ILLEGAL_INSTRUCTION, Op(sizing.word | FIELDS["minor"].mask), sizing),
        *((Cause.BAD_SEMAPHORE, op(n, rs1=count), op(n, rs1=count - 1)) for n in ("sem_take", "sem_read")),
        (Cause.BAD_SEMAPHORE, op("sem_add", rs1=2**40 + 5, rs2=1), op("sem_add", rs1=5, rs2=LARGEST_COUNT)),
        (Cause.SEMAPHORE_OVERFLOW, op("sem_add", rs1=5, rs2=1), op("sem_add", rs1=5, rs2=0)),
        (Cause.SEMAPHORE_OVERFLOW, taking._replace(rs2=LARGEST_COUNT + 1), taking),
        (Cause.BAD_LIST_ADDRESS, op("dma_list", rs1=SOURCES.start + 32), op("dma_list", rs1=0)),
        (Cause.BAD_LIST_ADDRESS, op("dma_list", rs1=size), op("dma_list", rs1=0)),
        (Cause.ILLEGAL_INSTRUCTION, Op(op("vfadd").word | 1 << FIELDS["size"].low), loading),
        (Cause.BAD_FORMAT, op("vformat", rs1=len(Format)), op("vformat", rs1=len(Format) - 1)),
        (Cause.BAD_FORMAT, op("mmul", va=3, vb=3, format_b=BF16), op("mclear")),
        (Cause.ACCESS_OUT_OF_RANGE, op("vstore", vs=3, rs1=size), op("vstore", vs=3, rs1=size - LINE_BYTES)),
    ]


async def run_trials(bench: Bench, trials: Sequence[Trial], thread: int) -> None:
    """Runs both halves of each trial on `thread`, and checks the cause with which it stops.

    After a fault the program either tries to exit or spins for ever. Each start must clear the last fault.
    """
    code, size = Code(), bench.config.sram_size
    for number, (_, *steps) in enumerate(trials):
        for name, step in zip(("bad", "good"), steps, strict=True):
            code.label(f"{name}_{number}")
            if thread < bench.config.vector_threads:
                code.text("vsplat 3, 0, 0, 0")
            code.perform(step)
            code.text("j 0" if name == "bad" and number % 2 else "exit 0")
    await bench.load(code, SOURCES, range(size - 2 * LINE_BYTES, size))
    for number, (cause, *steps) in enumerate(trials):
        for name, step, expected in zip(("bad", "good"), steps, (cause, Cause.NONE), strict=True):
            await bench.start(1 << thread, f"{name}_{number}")
            await bench.settle()
            assert bench.status(thread).cause == expected, f"{step} left the thread {bench.status(thread)}"
    await bench.finish()


@node_case(cycles=20_000)
async def a_bad_transfer_or_instruction_stops_its_thread(rig: NodeRig) -> None:
    bench = Bench(rig)
    await run_trials(bench, transfer_trials(rig.config), rig.config.threads - 1)
    await run_trials(bench, instruction_trials(rig.config), 0)
    await bench.check_semaphores((1, 2, 5))


@node_case(cycles=5000, when=lambda config: config.vector_threads < config.threads)
async def a_thread_with_no_vector_context_faults_but_has_the_network(rig: NodeRig) -> None:
    ops = (op("vadd"), op("vstore", rs1=SOURCES.start), op("vflags"), op("vlength"))
    trials: list[Trial] = [(Cause.NO_VECTOR_CONTEXT, each, PUSH) for each in ops]
    await run_trials(Bench(rig), trials, rig.config.vector_threads)


@node_case(cycles=5000, when=lambda config: config.threads > 1)
async def a_vector_fault_stops_its_own_thread_and_no_other(rig: NodeRig) -> None:
    bench, code = Bench(rig), Code()
    code.fork(2)
    code.text(
        "thread_1: addi 1, 0, 40; again: mesh_size 2; addi 1, 1, -1; bne 1, 0, again; exit 2; thread_0:"
    )
    code.issue(op("vsplat"), op("vstore", rs1=rig.config.sram_size))
    code.transfer(PUSH)
    code.text("csrrwi 0, console, 1; exit 0")
    await bench.run(code, SOURCES, threads=0b11)
    assert [bench.status(thread).cause for thread in (0, 1)] == [Cause.ACCESS_OUT_OF_RANGE, Cause.NONE]
    assert not bench.printed[0] and not rig.read("dma_counters_transfers")


@node_case(cycles=20_000)
async def a_fault_in_a_list_ends_it_and_is_kept_until_cleared(rig: NodeRig) -> None:
    bench, code = Bench(rig), Code()
    trials = [(cause, bad) for cause, bad, _ in transfer_trials(rig.config) if isinstance(bad, Transfer)]
    for number, (_, bad) in enumerate(trials):
        code.label(f"list_{number}")
        code.chain([replace(PUSH, remote=0x6000 + number), bad, replace(PUSH, remote=0x7000)])
        code.chain([replace(PUSH, kind=0)])
        code.transfer(PUSH)
        code.text("exit 0")
    for number, link in enumerate((0x2008, rig.config.sram_size), start=len(trials)):
        code.text(f"list_{number}: li 1, broken_{number}; dma_list 0, 1; exit 0")
        code.here += -code.here % LINE_BYTES
        code.label(f"broken_{number}")
        code.descriptor(PUSH, link)
    await bench.load(code, SOURCES)
    for number, cause in enumerate([*(cause for cause, _ in trials), *[Cause.BAD_LIST_ADDRESS] * 2]):
        await bench.start(1, f"list_{number}")
        await bench.settle()
        assert bench.fault and bench.fault.cause == cause
        await bench.clear()
    await bench.finish()


@node_case(cycles=3000)
async def a_full_semaphore_stays_full_and_is_reported(rig: NodeRig) -> None:
    bench, code = Bench(rig), Code()
    code.issue(op("sem_add", rs1=4, rs2=LARGEST_COUNT - 1))
    code.text("exit 0")
    await bench.run(code)
    for fault in (None, NodeFault(Cause.SEMAPHORE_OVERFLOW, 4, 0, HERE)):
        bench.issue(PEER, Transfer(Kind.PUSH, Rectangle.at(HERE), arrived=4))
        bench.commands.fault = fault
        await bench.settle()
    await bench.check_semaphores([4])


@node_case(cycles=10_000, when=lambda config: config.ecc)
async def damaged_memory_raises_no_semaphore_and_is_reported(rig: NodeRig) -> None:
    bench, code, line = Bench(rig), Code(), 0x4000
    push, pull = replace(PUSH, local=line), replace(PULL, remote=line)
    partial = Transfer(Kind.PUSH, Rectangle.at(HERE), 0, line + 1, 2, arrived=1)
    behind = replace(partial, remote=SOURCES.start, bytes=0)
    code.text("look: addi 1, 0, 1; sem_read 2, 1; addi 1, 0, 2; sem_read 2, 1; exit 0")
    for name, transfer in (("push", push), ("pull", pull)):
        code.label(name)
        code.transfer(transfer)
        code.text("exit 0")
    code.text(f"list: li 1, {line}; dma_list 0, 1; exit 0")
    await bench.load(code, SOURCES)
    bench.doomed |= {push, pull, partial, behind}
    bench.others.endpoints[PEER].damaged.add(line)
    bench.cell(line).value = 0b11

    for name, descriptor, node in (("push", 0, HERE), ("pull", 0, PEER), ("list", line, HERE)):
        bench.commands.fault = NodeFault(Cause.UNCORRECTABLE, line, descriptor, node)
        for entry in (name, "look"):
            await bench.start(1, entry)
            await bench.finish()
        await bench.clear()

    read, write = bench.host.begin_read(HERE, line, 8), bench.host.begin_write(HERE, line, b"x")
    assert [result.resp for result in await bench.host.results([read, write])] == [AxiResp.SLVERR] * 2
    await bench.settle()

    bench.commands.fault = NodeFault(Cause.UNCORRECTABLE, line, 0, HERE)
    for transfer in (partial, behind):
        bench.issue(PEER, transfer)
    await bench.settle()
    await bench.check_semaphores((1, 2))
