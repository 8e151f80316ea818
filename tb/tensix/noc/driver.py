"""The drivers and scoreboards of `tensix_noc`, for one node alone or several on a torus.

A test makes a `Fabric`, which has a `Tile` for each node, which has a `Client` for each command port. Every
command also runs on the reference model, `NocModel`, which predicts the responses and the contents of L1.
Here a tile is a node of the grid, not a block of data.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ....hw.common.sram import protocol as sram
from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.noc_ports import BARRIERS, NOCS, Op, l1_config
from ....sim.golden.noc.mesh import Node
from ....sim.golden.tensix.noc import COPIES, Command, NocModel, Result
from ...kit import Beat, Rig
from . import torus as noc_torus

WINDOW_BYTES = 16 * 1024
"""The tests keep to this much of L1, at its top."""
Program = Iterator[Callable[[], object]]
"""Yields each condition that it waits for."""


def lag(config: TensixNocConfig) -> int:
    """The most that the parameters which slow a node add to the start of a transfer, on the tests' tori."""
    interval = max(config.read_interval, config.write_interval) - 1
    return config.endpoint_cycles + interval + (config.reserve_cycles and 3 + 3 * config.reserve_cycles)


def limit(cycles: int) -> Callable[[TensixNocConfig], int]:
    """A cycle limit that leaves room for slow hops and nodes, few tags and few banks."""
    return lambda config: (
        cycles
        * (2 + config.hop_cycles + lag(config) // 2)
        * (1 + (config.transfers < 4 or config.l1_banks < 4))
    )


class Client:
    """The driver and scoreboard of one command port.

    Sends commands, and expects each response, and each `issued` beat, as the model gives it.
    """

    def __init__(self, tile: "Tile", number: int) -> None:
        rig, self._name = tile.rig, f"{tile.prefix}client_{number}"
        self.tile, self.number = tile, number
        self.source = rig.source(f"{self._name}_command", 0)
        self.sink = rig.sink(f"{self._name}_response", 0)
        self.responses = rig.monitor(f"{self._name}_response")
        self._board = rig.scoreboard(f"{self._name}_response")

    def send(self, command: Command, *, check_value: bool = True) -> Result:
        result = self.tile.model.run(self.tile.node, command)
        self.source.send(asdict(command))
        self._board.expect(
            {"cause": result.cause} | ({"value": result.value} if check_value else {}), command
        )
        if result.issued and command.op in COPIES:
            span = {"start": command.local, "end": command.local + command.length}
            self.tile.issued.expect({"client": self.number, "fills": command.op == Op.READ, **span}, command)
        return result

    def answered(self) -> bool:
        return not self._board.pending

    async def call(self, *commands: Command, check_value: bool = True) -> int:
        """Sends `commands`, and returns the value of the last response, in the cycle in which it comes."""
        for command in commands:
            self.send(command, check_value=check_value)
        await self.tile.rig.until(self.answered)
        return self.responses.beats[-1]["value"]

    def fence(self) -> None:
        """Queues every kind of barrier on both NoCs."""
        for noc in range(NOCS):
            for op in BARRIERS:
                self.send(Command(op, noc))

    @property
    def wait(self) -> dict[str, int]:
        """The status outputs that say what the client is blocked on."""
        fields = ("blocked", "op", "noc", "address", "wanted", "found")
        return {field: self.tile.rig.read(f"{self._name}_wait_{field}") for field in fields}


class Tile:
    """One Tensix node: its clients, the core's ports, and a back door into its L1."""

    def __init__(self, rig: Rig[TensixNocConfig], model: NocModel, node: Node, instance: str) -> None:
        self.rig, self.model, self.node = rig, model, node
        self.prefix = instance and f"{instance}_"
        self.issued = rig.scoreboard(f"{self.prefix}transfers_issued", key=lambda beat: beat["client"])
        self.tags: list[int] = []
        rig.monitor(f"{self.prefix}transfers_issued").on_beat(self._note_tag)
        self.clients = [Client(self, number) for number in range(rig.config.clients)]
        names = [f"{self.prefix}l1_port_{number}" for number in range(len(rig.config.l1_ports))]
        self.ports = [rig.source(f"{name}_request", 0) for name in names]
        for name in names:
            rig.sink(f"{name}_response", 0)
        self.l1 = l1_config(rig.config)
        scope = rig.dut[instance] if instance else rig.dut
        self._banks = [scope[f"l1_crossbar_bank_{bank}"].storage for bank in range(self.l1.banks)]

    def read(self, port: str) -> int:
        return self.rig.read(self.prefix + port)

    def busy(self, tag: int) -> bool:
        return bool(self.read("transfers_busy") >> tag & 1)

    def _note_tag(self, beat: Beat) -> None:
        assert self.busy(beat["tag"]), f"tag {beat['tag']} was issued and is not busy"
        self.tags.append(beat["tag"])

    def _rows(self, start: int, length: int) -> Iterator[tuple[int, Any]]:
        for line in range(start - start % LINE_BYTES, start + length, LINE_BYTES):
            bank, row = locate(self.l1, line)
            yield line, self._banks[bank][row]

    def load(self, start: int, content: bytes) -> None:
        """Puts bytes into the model, and the model's lines that hold them into the banks."""
        memory = self.model.l1[self.node]
        memory[start : start + len(content)] = np.frombuffer(content, np.uint8)
        for line, row in self._rows(start, len(content)):
            row.value = int.from_bytes(memory[line : line + LINE_BYTES].tobytes(), "little")

    def peek(self, start: int, length: int) -> bytes:
        lines = b"".join(
            int(row.value).to_bytes(LINE_BYTES, "little") for _, row in self._rows(start, length)
        )
        return lines[start % LINE_BYTES :][:length]

    def compare(self, start: int, length: int) -> None:
        got, expected = (
            np.frombuffer(self.peek(start, length), np.uint8),
            self.model.l1[self.node][start:][:length],
        )
        for offset in np.flatnonzero(got != expected)[:1]:
            raise AssertionError(
                f"L1 of {self.node} at {start + offset:#x} holds {got[offset:][:16].tobytes().hex()}, "
                f"not {expected[offset:][:16].tobytes().hex()}"
            )

    def occupy_bank(self, address: int, turns: int = 1) -> None:
        """From every port of the core, keeps the bank of `address` busy with atomics that change nothing."""
        for port in self.ports:
            for _ in range(turns):
                port.send({"op": sram.Op.OR, "address": address & -sram.WORD_BYTES})

    def kept(self, register: str) -> tuple[Cause, int, int]:
        """The cause, client and address in `fault` or `warning`."""
        cause, client, address = (
            self.read(f"{register}_{field}") for field in ("cause", "client", "address")
        )
        return Cause(cause), client, address


@dataclass
class Fabric:
    """All the nodes of a test, with their reference model.

    Unless the test itself drives the links, it checks in every cycle that `idle` never falls without a cause.
    """

    rig: Rig[TensixNocConfig]
    model: NocModel
    tiles: dict[Node, Tile]

    @classmethod
    async def alone(cls, rig: Rig[TensixNocConfig], *, columns: int = 1) -> "Fabric":
        """A fabric of the block alone, at (0, 0). With more `columns`, the test must drive the links."""
        rig.write("columns", columns)
        rig.write("rows", 1)
        model = NocModel(rig.config, columns=columns, rows=1, nodes=[(0, 0)])
        return await cls(rig, model, {(0, 0): Tile(rig, model, (0, 0), "")})._start(closed=columns == 1)

    @classmethod
    async def torus(cls, rig: Rig[TensixNocConfig]) -> "Fabric":
        """A fabric for the top level `Nodes`, in `torus.py`."""
        model = NocModel(rig.config, columns=noc_torus.COLUMNS, rows=noc_torus.ROWS, nodes=noc_torus.NODES)
        tiles = {node: Tile(rig, model, node, noc_torus.prefix(node)) for node in noc_torus.NODES}
        return await cls(rig, model, tiles)._start(closed=True)

    @property
    def size(self) -> int:
        return min(self.rig.config.l1_size, WINDOW_BYTES)

    @property
    def base(self) -> int:
        return self.rig.config.l1_size - self.size

    @property
    def clients(self) -> list[Client]:
        return [client for tile in self.tiles.values() for client in tile.clients]

    async def _start(self, *, closed: bool) -> "Fabric":
        self._resting = False
        if closed:
            self.rig.each_cycle(self._watch_idle)
        await self.fill()
        return self

    def _watch_idle(self) -> None:
        rig, idle = self.rig, self.rig.read("idle")
        if not idle and not self._resting:
            return
        tiles = self.tiles.values()
        streams = [f"{tile.prefix}l1_port_{n}_request" for tile in tiles for n in range(len(tile.ports))]
        assert idle or any(rig.read(f"{name}_valid") for name in streams), "it woke from idle by itself"
        streams = [f"{client.tile.prefix}client_{client.number}_command" for client in self.clients]
        self._resting = idle and not any(rig.monitor(name).transferred for name in streams)

    async def fill(self) -> None:
        await self.rig.step()
        for tile in self.tiles.values():
            tile.load(self.base, self.rig.rng.bytes(self.size))
        await self.rig.step()

    def pace(self, *, idle: float, stall: float) -> None:
        for client in self.clients:
            client.source.idle, client.sink.stall = idle, stall

    async def run(self, programs: Iterable[Program]) -> None:
        """Runs `programs` concurrently, resuming each when the condition that it yielded holds."""
        waiting: dict[Program, Callable[[], object] | None] = dict.fromkeys(programs, lambda: True)
        while waiting:
            for program in list(waiting):
                while (condition := waiting[program]) and condition():
                    waiting[program] = next(program, None)
            waiting = {program: condition for program, condition in waiting.items() if condition}
            await self.rig.step()

    async def settle(self) -> None:
        """Waits for every transfer, and then for silence. Compares L1, and expects no fault."""
        for client in self.clients:
            client.fence()
        await self.rig.drain()
        await self.rig.until(lambda: self.rig.read("idle"))
        for tile in self.tiles.values():
            tile.compare(self.base, self.size)
            assert not tile.read("transfers_busy"), f"{tile.node} still has a busy tag"
            assert tile.kept("fault") == tile.kept("warning") == (Cause.NONE, 0, 0), tile.kept("fault")
