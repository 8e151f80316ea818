"""The test environment of `d1_node`, which every test in this folder builds on.

`Bench` loads a program through the host bridge and starts its threads. While they run, the checkers in
`checker.py` compare the node's traces with the reference models. At the end it compares the thread status,
faults and memories.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ....hw.common.sram.protocol import WORD_BITS, WORD_BYTES
from ....hw.common.sram_map import LINE_WORDS, locate, stored_word_bits
from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.scalar.ports import Cause, State
from ....hw.d1.vector.ports import Writer
from ....sim.golden.d1.commands import Commands, NodeFault
from ....sim.golden.d1.network import Mesh, Transfer
from ....sim.golden.d1.scalar import Context
from ....sim.golden.noc.mesh import Node
from ...kit import Rig, case
from ..assembler import Program
from ..bridge.host import Host
from ..model_nodes import ModelNodes
from ..scalar.bench import with_clearing
from ..scalar.tracer import Tracer
from ..vector.checker import VectorChecker
from .checker import NodeChecker
from .code import Code
from .events import EventChecker
from .top import COLUMNS, HERE, ROWS, Corner, bridge_config

NodeRig = Rig[NodeConfig]
SMALLEST_SRAM = 64 * 1024
"""What the programs need."""


def node_case(
    *, cycles: int, when: Callable[[NodeConfig], object] = lambda config: True, smallest: int = SMALLEST_SRAM
) -> Any:
    """Declares a test that runs on `Corner`, given trace ports and at least `smallest` bytes of SRAM."""
    return case(
        cycles=with_clearing(cycles),
        when=lambda config: config.trace and config.sram_size >= smallest and when(config),
        top=Corner,
    )


class Bench(Tracer):
    """Runs programs on the node: `load`, `start` and `finish` one, or `run` it.

    All loading and reading goes through the bridge. There are two models of the mesh. `model` is the
    reference, which performs each transfer at once when it is issued. `others` plays the other nodes, and
    changes only as packets reach them. `finish` compares the two.
    """

    def __init__(self, rig: NodeRig) -> None:
        super().__init__(rig)
        self.random, self.host = rig.new_random(), Host(rig, bridge_config(rig.config))
        sizes = {"size": self.config.sram_size, "semaphores": self.config.semaphores}
        self.model, seen = (Mesh(COLUMNS, ROWS, **sizes) for _ in range(2))
        self.peers = [node for node in seen.nodes if node != HERE]
        for node in self.peers:
            seen.memory[node][:] = self.model.memory[node][:] = rig.rng.bytes(self.config.sram_size)
        self.others = ModelNodes(
            rig,
            seen,
            exits={
                "east_out": [n for n in self.peers if n[0]],
                "north_out": [n for n in self.peers if not n[0]],
            },
            entries={
                "east_in": [node for node in self.peers if node[1] == HERE[1]],
                "north_in": [node for node in self.peers if node[1] != HERE[1]],
            },
        )
        self.vector = VectorChecker(self.config.vector, self.model.memory[HERE])
        self.commands = Commands(self.model, HERE, self._launch)
        self.context = Context(*HERE, started=0, dispatch_enable=self.everyone, guard=self.model.guard)
        self.events = EventChecker(rig)
        self.doomed: set[Transfer] = set()
        """Transfers that an ECC error will stop at their first line."""
        self.on_transfer: Callable[[Node, Transfer], object] = lambda issuer, transfer: None
        for writer in Writer:
            rig.monitor(f"written_{writer.value}").on_beat(self.vector.written)
        rig.monitor("stored").on_beat(self.vector.stored)

    def noise(self, *spans: range) -> dict[int, bytes]:
        """Random contents for each line of `spans`, by address."""
        return {line: self.random.randbytes(LINE_BYTES) for span in spans for line in span[::LINE_BYTES]}

    async def load(self, code: Code | Program, *filled: range) -> None:
        """Writes a program into the node. The whole lines in `filled` get random data where it has none."""
        if isinstance(code, Code):
            code.close()
            code = code.program(code.shared)
        self._program = program = replace(code, lines=self.noise(*filled) | dict(code.lines))
        self.checker = NodeChecker(program, self.names, self.vector, self.commands, self.events.touched)
        memory = self.checker.memory
        await self.host.succeed(
            [
                self.host.begin_write(HERE, run.start, memory[run.start : run.stop])
                for run in _runs(program.lines)
            ]
        )

    def expect_start(self, threads: int, entry: int) -> None:
        """Starts the reference models of the threads whose bits are set, but not the hardware."""
        self.context = replace(self.context, started=self.context.started | threads)
        if not self.any_alive():
            self.context.guard.clear()
        for thread in range(self.config.threads):
            if threads >> thread & 1:
                self.checker.start(thread, self.context, pc=entry, retired=self.status(thread).retired)
                self.trace[thread].clear()
                self.printed[thread].clear()

    async def start(self, threads: int = 1, entry: int | str = 0) -> None:
        """Starts the threads whose bits are set, by the pins."""
        entry = self._program.labels[entry] if isinstance(entry, str) else entry
        self.expect_start(threads, entry)
        self.rig.write("entry", entry)
        await self.pulse("start", threads)
        await self.rig.step()

    def issue(self, node: Node, transfer: Transfer) -> None:
        """Starts a transfer at one of the other nodes."""
        self._expect(node, transfer)
        self.others.issue(node, transfer, HERE)

    async def quiet(self) -> None:
        """Waits until nothing moves, though threads may be asleep."""
        await self.rig.step()
        await self.rig.until(lambda: self.others.settled and self.rig.read("idle"))
        self.commands.settle()

    async def settle(self) -> None:
        """Waits for every thread and transfer, and checks all but this node's memory and semaphores."""
        await self.quiet()
        for thread, checker in self.checker.threads.items():
            assert self.state(thread) != State.SLEEPING, f"nothing is left to wake thread {thread}"
            checker.finish(self.status(thread))
            assert self.printed[thread] == checker.model.printed, (
                f"thread {thread} printed {self.printed[thread]}"
            )
        for beat in self.rig.monitor("activity").beats[-1:]:
            reported = {thread: State(beat[f"thread_{thread}"]) for thread in self.checker.threads}
            assert reported == {thread: self.state(thread) for thread in reported}, (
                f"activity is stale: {beat}"
            )
        faulted = any(self.state(thread) == State.FAULTED for thread in self.checker.threads)
        self.events.check(faulted=faulted or self.fault is not None)
        self.checker.threads.clear()
        assert self.fault == self.commands.fault, f"fault is {self.fault}, not {self.commands.fault}"
        assert not self.rig.read("router_fault_cause"), "the router dropped a flit"
        self._check_slots()

    async def finish(self) -> None:
        """Does `settle`, and then compares the program's memory and the other nodes with the model."""
        await self.settle()
        seen = self.others.mesh
        for node in self.peers:
            assert seen.memory[node] == self.model.memory[node], (
                f"node {node}'s memory differs from the model"
            )
            assert seen.semaphores[node] == self.model.semaphores[node], f"node {node}'s semaphores differ"
        runs = _runs(self._program.lines)
        results = await self.host.succeed([self.host.begin_read(HERE, run.start, len(run)) for run in runs])
        self.checker.check_memory(
            {
                line: result.data[line - run.start :][:LINE_BYTES]
                for run, result in zip(runs, results, strict=True)
                for line in run[::LINE_BYTES]
            }
        )

    async def run(self, code: Code | Program, *filled: range, threads: int = 1) -> None:
        await self.load(code, *filled)
        await self.start(threads)
        await self.finish()

    async def check_semaphores(self, numbers: Iterable[int]) -> None:
        """Runs a program that reads these semaphores. Once all has settled, each has one legal value."""
        code = Code()
        code.text("; ".join(f"addi 1, 0, {number}; sem_read 2, 1" for number in numbers) + "; exit 0")
        await self.run(code)

    async def clear(self) -> None:
        """Pulses the node's `clear` input, and clears the model likewise."""
        await self.pulse("clear", 1)
        self.commands.clear()

    async def reset(self) -> None:
        """Resets the node and the models. The node must be loaded again.

        A reset cuts transfers short, so the reference model adopts the other nodes' state as it stands.
        """
        await self.rig.reset()
        for part in (self.host, self.others, self.vector):
            part.reset()
        for node in self.peers:
            self.model.memory[node][:] = self.others.mesh.memory[node]
            self.model.semaphores[node][:] = self.others.mesh.semaphores[node]
        self.events.forget()
        self.commands = Commands(self.model, HERE, self._launch)
        self.commands.clear()
        self.checker.threads.clear()
        self.context = replace(self.context, started=0)

    @property
    def fault(self) -> NodeFault | None:
        cause, value, descriptor, x, y = (
            self.rig.read(f"fault_{name}") for name in ("cause", "value", "descriptor", "node_x", "node_y")
        )
        return NodeFault(Cause(cause), value, descriptor, (x, y)) if cause else None

    def cell(self, address: int) -> Any:
        """The simulator's handle on the bank row that holds `address`."""
        bank, row = locate(self.config.sram, address)
        return self.rig.dut.node.sram[f"crossbar_bank_{bank}"].storage[row]

    def committed(self, span: range) -> bool:
        """Whether the banks themselves hold what the model has in those bytes."""
        held, first = bytearray(), span.start - span.start % LINE_BYTES
        for line in range(first, span.stop, LINE_BYTES):
            row, bits = int(str(self.cell(line).value), 2), stored_word_bits(self.config.sram)
            for word in range(LINE_WORDS):
                held += ((row >> word * bits) % 2**WORD_BITS).to_bytes(WORD_BYTES, "little")
        return held[span.start - first :][: len(span)] == self.model.memory[HERE][span.start : span.stop]

    def _launch(self, transfer: Transfer) -> None:
        self.events.transfers[transfer] += 1
        self._expect(HERE, transfer)

    def _expect(self, issuer: Node, transfer: Transfer) -> None:
        if transfer not in self.doomed:
            self.model.run(issuer, transfer)
            self.on_transfer(issuer, transfer)


def _runs(lines: Iterable[int]) -> list[range]:
    """Merges the addresses of lines into contiguous ranges."""
    runs: list[range] = []
    for line in sorted(lines):
        start = runs.pop().start if runs and runs[-1].stop == line else line
        runs.append(range(start, line + LINE_BYTES))
    return runs
