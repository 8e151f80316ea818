"""Tensix's two tori in the native engine: scripted workers, DRAM banks and vacant places."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..hw.config import RingConfig, TensixDramConfig, TensixNocConfig
from ..hw.stimulus.torus_worker import SCRIPT_ROWS, ScriptedNode
from ..hw.tensix.faults import Cause
from ..hw.tensix.noc_ports import COMMAND, PLACE_BITS, Op, l1_config
from ..hw.tensix.torus.topology import torus_links
from ..hw.tensix.torus.vacant import VacantNode
from .catalogue import BLOCKS, keep_design
from .engine.banks import Banks
from .engine.native import AxiMemory, Engine, Topology
from .golden.tensix.noc import Command
from .tools.errors import CycleLimitError, UsageError
from .verilog.emit import Design, emit

Place = tuple[int, int]

DEFAULT_BANK = AxiMemory(size=1 << 32, latency=200, bytes_per_cycle=47)
CARD_BANK = AxiMemory(size=1 << 32, latency=128, write_latency=20, bytes_per_cycle=41)
"""Fitted to a Blackhole card, which acknowledges a write long before a read could return."""
RESPONSE = np.dtype([("cycle", "<u4"), ("value", "<u4"), ("cause", "u1")])
"""`cycle` counts from the one in which the run's first commands were offered, which is 1."""

_COMMAND_FIELDS = [(str(name), field.offset, field.width) for name, field in COMMAND]


class _Play(NamedTuple):
    """One client's encoded script, and the rows of its script memory that it goes into."""

    place: Place
    client: int
    rows: range
    content: bytes


def _encode(command: Command) -> bytes:
    word = 0
    for name, offset, width in _COMMAND_FIELDS:
        given = getattr(command, name)
        value = int(getattr(given, "value", given))
        if not 0 <= value < 1 << width:
            raise UsageError(f"{name} must be 0 to {(1 << width) - 1}, not {value}")
        word |= value << offset
    return word.to_bytes((COMMAND.size + 7) // 8, "little")


@cache
def _worker_design(config: TensixNocConfig) -> Design:
    return emit(ScriptedNode(config), "dojix_scripted")


@cache
def dram_design(config: TensixDramConfig) -> Design:
    return BLOCKS["tensix_dram"].design(config)


@cache
def vacant_design(ring: RingConfig) -> Design:
    return keep_design(("vacant", ring), lambda: emit(VacantNode(ring=ring), "dojix_vacant"))


def torus_topology(designs: Sequence[Sequence[Design]]) -> Topology:
    """Joins a `TorusNode`'s design for each [y][x] into both tori. A node's number is y × columns + x."""
    topology = Topology()
    columns = len(designs[0])
    rows = len(designs)
    for y, row in enumerate(designs):
        for x, design in enumerate(row):
            topology.add(design, x=x, y=y, columns=columns, rows=rows)
    for (x, y), out, (next_x, next_y), in_ in torus_links(columns, rows):
        topology.join(y * columns + x, out, next_y * columns + next_x, in_)
    return topology


class Torus:
    """A test system for the Tensix NoC, in which workers play scripts of NoC commands.

    There is a worker at every place that is not among `banks` or `vacant`. `options` go to its `engine`.
    """

    def __init__(
        self,
        columns: int,
        rows: int,
        *,
        banks: Collection[Place] = (),
        vacant: Collection[Place] = (),
        config: TensixNocConfig = TensixNocConfig(),  # noqa: B008 - it is frozen
        memory: AxiMemory = DEFAULT_BANK,
        **options: Any,
    ) -> None:
        if not (1 <= columns <= 1 << PLACE_BITS and 1 <= rows <= 1 << PLACE_BITS):
            raise UsageError(f"a torus is 1 to {1 << PLACE_BITS} places each way, not {columns}×{rows}")
        self.columns = columns
        self.rows = rows
        self.config = config
        self.banks = list(banks)
        others = [self.node(place) for place in (*banks, *vacant)]
        if len(set(others)) < len(others):
            raise UsageError("a place is listed twice among banks and vacant")
        places = [(x, y) for y in range(rows) for x in range(columns)]
        self.workers = [place for place in places if self.node(place) not in others]

        def design(place: Place) -> Design:
            if place in banks:
                return dram_design(config.ring.part(TensixDramConfig))
            return vacant_design(config.ring) if place in vacant else _worker_design(config)

        topology = torus_topology([[design((x, y)) for x in range(columns)] for y in range(rows)])
        for place in banks:
            topology.attach(self.node(place), "axi", memory)
        self.engine = Engine(topology, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()

    def node(self, place: Place) -> int:
        """The engine's number for the node at `place`."""
        x, y = place
        if not (0 <= x < self.columns and 0 <= y < self.rows):
            raise UsageError(f"{place} is not in a torus of {self.columns}×{self.rows}")
        return y * self.columns + x

    def load(self, place: Place, address: int, values: ArrayLike | bytes) -> None:
        """Writes the bytes of `values` into a worker's L1 or a DRAM bank."""
        if place in self.banks:
            self.engine.load_bytes(self.node(place), "axi", address, values)
            return
        self._l1(place).load(address, values)

    def read(self, place: Place, address: int, count: int) -> NDArray[np.uint8]:
        if place in self.banks:
            return self.engine.read_bytes(self.node(place), "axi", address, count)
        return self._l1(place).read(address, count)

    def run(
        self, scripts: Mapping[Place, Sequence[Sequence[Command]]], limit: int = 1_000_000
    ) -> dict[Place, list[NDArray[Any]]]:
        """Plays a script for each client of those workers until all is idle. Returns each one's responses."""
        plays = [
            self._prepare(place, client, script)
            for place, clients in scripts.items()
            for client, script in enumerate(clients)
        ]
        for place, client, rows, content in plays:
            self.engine.load(self.node(place), f"player_{client}.script.storage", content, row=rows.start)
            self.engine.set(self.node(place), f"length_{client}", rows.stop)
        start = self.engine.cycle
        self.engine.run_until_idle(limit)
        responses: dict[Place, list[NDArray[Any]]] = {place: [] for place in scripts}
        for place, client, rows, _ in plays:
            node = self.node(place)
            if (answered := self.engine.get(node, f"answered_{client}")) < rows.stop:
                op = Op(self.engine.get(node, f"wait_{client}_op"))
                raise CycleLimitError(
                    f"client {client} of {place} hangs at command {answered - rows.start}, {op.name}"
                )
            log = self.engine.read(node, f"player_{client}.log.storage", row=rows.start, count=len(rows))
            responses[place].append(log.view(RESPONSE).ravel())
            responses[place][-1]["cycle"] -= start % (1 << 32)
        return responses

    def take_fault(self, place: Place) -> tuple[Cause, int]:
        """A worker's first fault and its address. Clearing it takes a cycle."""
        node = self._worker(place)
        fault = Cause(self.engine.get(node, "fault_cause")), self.engine.get(node, "fault_address")
        if fault[0] is not Cause.NONE:
            self.engine.set(node, "fault_clear", 1)
            self.engine.run(1)
            self.engine.set(node, "fault_clear", 0)
        return fault

    def _worker(self, place: Place) -> int:
        if place not in self.workers:
            raise UsageError(f"there is no worker at {place}")
        return self.node(place)

    def _prepare(self, place: Place, client: int, script: Sequence[Command]) -> _Play:
        if client >= self.config.clients:
            raise UsageError(f"{place} has more scripts than its {self.config.clients} clients")
        first = self.engine.get(self._worker(place), f"length_{client}")
        if first + len(script) > SCRIPT_ROWS:
            raise UsageError(f"a client can play {SCRIPT_ROWS} commands in all, not {first + len(script)}")
        return _Play(place, client, range(first, first + len(script)), b"".join(map(_encode, script)))

    def _l1(self, place: Place) -> Banks:
        return Banks(self.engine, self._worker(place), l1_config(self.config), "noc.l1_crossbar_bank")
