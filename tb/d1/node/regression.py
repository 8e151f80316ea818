"""The general tests of `d1_node`, on a node and the host bridge, among model nodes."""

import numpy as np
from cocotbext.axi import AxiResp

from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1 import isa
from ....hw.d1.dma.packets import Kind
from ....hw.d1.registers import REGISTERS, STRIDE, console_offset
from ....hw.d1.scalar.ports import State
from ....sim.d1.machine.bridge import register_address
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ..assembler import Program
from ..scalar.checker import TABLE
from ..vector.data import Arena
from ..vector.generator import Generator
from ..vector.ops import BF16, op, shape
from .bench import SMALLEST_SRAM, Bench, NodeRig, node_case
from .code import Code
from .generator import NodeGenerator
from .top import HERE, PINS
from .transfers import (
    SOURCES,
    USED,
    Traffic,
)

REGRESSION = (NodeConfig(sram_size=SMALLEST_SRAM, sram_banks=2, ecc=True),)
"""One alone, as a node takes minutes to build. ECC makes a partial write slow, and has faults of its own."""

EAST = (HERE[0] + 1, HERE[1])


class Programs:
    """Random programs. Thread 0 has most of the vector code, so that it soon gets through every variant."""

    def __init__(self, bench: Bench) -> None:
        config, self._bench = bench.config, bench
        self._arena = Arena(SMALLEST_SRAM - len(Arena(0, config.threads).span), config.threads)
        contexts = range(config.vector.vector_threads)
        self._vector = [Generator(config.vector, thread, self._arena, self._seed()) for thread in contexts]

    def _seed(self) -> int:
        return self._bench.random.getrandbits(32)

    def make(self, length: int) -> Program:
        config = self._bench.config
        ops = [each.program(length if n == 0 else length // 8) for n, each in enumerate(self._vector)]
        ops += [[]] * (config.threads - len(ops))
        program = NodeGenerator(config, self._arena, ops, self._seed()).program()
        assert max(program.lines) < self._arena.base, "the program has grown into its data"
        return Program({**program.lines, **self._arena.lines(self._seed())}, program.labels, program.shared)


def small_product(operands: int, result: int, entry: int = 0) -> Code:
    """Pulls two operands, multiplies them, prints, and multicasts the result."""
    code = Code()
    code.here = entry
    code.transfer(Transfer(Kind.PULL, Rectangle.at((1, 0)), operands, 0, 4 * LINE_BYTES, arrived=0))
    code.wait(0)
    code.text(f"li 1, {operands}; " + "; ".join(f"vload {n}, 1, {n}, 0, 0" for n in range(4)))
    code.text(f"mmul 0, 0, 2, {BF16}, {BF16}; vfadd 4, 0, 1, 0")
    code.issue(op("mstore", rs1=result, rs2=shape(LINE_BYTES, 4, 16)))
    code.transfer(
        Transfer(Kind.MULTICAST, Rectangle(0, 1, 1, 2), result, 0, 4 * LINE_BYTES, arrived=1, sent=1)
    )
    code.wait(1)
    code.text("; ".join(f"addi 2, 0, {byte}; csrrw 0, console, 2" for byte in b"product sent") + "; exit 2")
    return code


def squares_for_a_neighbour(line: int) -> Code:
    """Pulls a line of FP32 from the node to the east, squares it, and pushes it back."""
    code = Code()
    code.transfer(Transfer(Kind.PULL, Rectangle.at(EAST), line, 0, LINE_BYTES, arrived=0))
    code.wait(0)
    code.issue(op("vload", vd=1, rs1=line), op("vfmul", vd=2, va=1, vb=1))
    code.issue(op("vstore", vs=2, rs1=line))
    code.transfer(Transfer(Kind.PUSH, Rectangle.at(EAST), line, 0, LINE_BYTES))
    code.text("exit 0")
    return code


@node_case(cycles=1500, smallest=2048)
async def showcase(rig: NodeRig) -> None:
    """A neighbour's 2, 3, 4 and so on are squared. Then comes a product of matrices."""
    bench = Bench(rig)
    for mesh in (bench.model, bench.others.mesh):
        mesh.memory[EAST][:LINE_BYTES] = np.arange(2, 2 + LINE_BYTES // 4, dtype="<f4").tobytes()
    await bench.load(squares_for_a_neighbour(0x400), range(0x400, 0x400 + LINE_BYTES))
    with rig.in_view():
        await bench.start()
        await bench.quiet()
        await rig.step(4)
    await bench.finish()

    await bench.run(small_product(0x400, 0x500), range(0x400, 0x600))
    assert bench.printed[0] == b"product sent"


@node_case(cycles=200_000)
async def random_programs_match_the_model(rig: NodeRig) -> None:
    """They go on until every row of both tables has run, and each vector row at every size and format."""
    bench = Bench(rig)
    programs = Programs(bench)
    # These two never retire.
    rows = {row.name for row in TABLE} - {"ecall", "ebreak"} | isa.TABLE.keys()
    while missing := [*sorted(rows - bench.names.keys()), *bench.vector.missing()]:
        assert rig.cycle < 150_000, f"never ran: {', '.join(missing)}"
        bench.others.disturb(bench.random.choice((0, 0.3)))
        await bench.run(programs.make(500), threads=bench.everyone)
        assert all(bench.state(thread) == State.EXITED for thread in range(rig.config.threads))


@node_case(cycles=10_000)
async def a_host_loads_starts_and_reads_a_program_through_axi(rig: NodeRig) -> None:
    bench, config, entry = Bench(rig), rig.config, 0x140
    host, code = bench.host, small_product(0x400, 0x500, entry)
    host.disturb(0.3)
    await bench.load(code, range(0x400, 0x600))
    await host.set(HERE, "control_clear", 1)
    await host.set(HERE, "control_entry", entry)
    bench.expect_start(1, entry)
    await host.set(HERE, "control_start", 1)
    while await host.get(HERE, "status_0_state", "progress_quiet") != [State.EXITED.value, 1]:
        pass
    await bench.finish()

    [count] = await host.get(HERE, "progress_printed")
    printed = [await host.read(HERE, register_address(console_offset(n)), 1) for n in range(count)]
    assert b"".join(printed) == b"product sent"
    expected = {f"node_{pin}": value for pin, value in PINS.items()} | {"control_entry": entry}
    expected |= {f"config_{name}": getattr(config, name) for name in ("sram_size", "threads", "semaphores")}
    # The host's own packets move the network's counters.
    steady = ("status", "watch", "counters", "vector_counters", "fault_cause", "dma_counters_transfers")
    expected |= {
        name: rig.read(name) for name in REGISTERS if name.startswith(steady) and hasattr(rig.dut, name)
    }
    assert dict(zip(expected, await host.get(HERE, *expected), strict=True)) == expected

    await host.set(HERE, "control_clear", 1)
    bench.commands.clear()
    await bench.check_semaphores((0, 1))


@node_case(cycles=10_000)
async def the_host_reaches_every_byte_and_gets_an_error_beyond(rig: NodeRig) -> None:
    bench, size = Bench(rig), rig.config.sram_size
    host, random = bench.host, bench.random
    host.disturb(0.2)
    bench.others.disturb(0.2)
    await bench.load(Code(), range(size - 1024, size))
    for node in (HERE, *bench.peers, *[HERE] * 8):
        content = random.randbytes(random.randint(1, 150))
        address, narrow = random.randint(size - 1024, size - len(content)), random.choice((0, 2, 3, 6, 6))
        bench.model.memory[node][address : address + len(content)] = content
        await host.succeed([host.begin_write(node, address, content, size=narrow)])
        assert await host.read(node, address, len(content)) == content
    hole = register_address(REGISTERS["node_now"].offset + STRIDE)
    begun = [host.begin_write(HERE, register_address(REGISTERS["node_x"].offset), b"x")]
    for address in (size, hole, register_address(1 << 20), register_address(0) - 4):
        begun += [host.begin_read(HERE, address, 4), host.begin_write(HERE, address, b"none")]
    assert {result.resp for result in await host.results(begun)} == {AxiResp.DECERR}
    line = await host.read(HERE, register_address(REGISTERS["node_rows"].offset), LINE_BYTES)
    assert int.from_bytes(line, "little") == PINS["rows"]
    await bench.finish()


@node_case(cycles=30_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: NodeRig) -> None:
    bench = Bench(rig)
    programs = Programs(bench)
    bench.others.disturb(0.5)
    await bench.load(programs.make(20))
    await bench.start(bench.everyone)
    await rig.until(lambda: rig.read("vector_counters_issued") > 20)
    await bench.reset()
    for interrupted in (True, False):
        traffic = Traffic(bench)
        code, incoming = traffic.code(4), traffic.incoming(16)
        await bench.load(code, SOURCES, traffic.used)
        await bench.start(bench.everyone)
        for node, transfer in incoming:
            bench.issue(node, transfer)
        if interrupted:
            await rig.until(lambda: rig.read("dma_counters_transfers") > 2)
            await bench.reset()
            await bench.quiet()
            assert {bench.state(thread) for thread in range(rig.config.threads)} == {State.UNSTARTED}
            assert not any(rig.read(name) for name in ("dma_counters_sent", "vector_counters_issued"))
    await bench.finish()
    await bench.check_semaphores(USED)
    await bench.run(programs.make(20), threads=bench.everyone)
