"""Dies in the native engine: the nodes and link bridges of `d1_die`, joined as it joins them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....hw.config import DieConfig
from ....hw.noc.topology import Direction
from ...catalogue import BLOCKS
from ...engine.native import Engine, Ranks, SplitEngine, Topology, Trace
from ...golden.noc.tables import Tables
from ...programs.elf import Executable
from ...routing.dead import Layout
from ...routing.tables import load_tables
from ...runtime.sizes import split_evenly
from ...tools.errors import UsageError
from ..machine.mesh import Mesh
from ..types import Place
from .reduction_tree import worker_records


@dataclass(frozen=True)
class Assembly:
    """What a system is made of, and which rank simulates each die."""

    config: DieConfig
    layout: Layout
    ranks: Ranks

    @cached_property
    def workers(self) -> list[Place]:
        """The nodes that compute, die by die."""
        config = self.config
        spares = self.config.spare_places
        dead = set(self.layout.dead.cores)
        return [
            (x, y)
            for places in self.layout.by_die.values()
            for x, y in places
            if (x, y) not in dead and (x % config.die_columns, y % config.die_rows) not in spares
        ]

    @cached_property
    def routers(self) -> list[Place]:
        """The workers, and then the nodes that only route."""
        return list(dict.fromkeys([*self.workers, *self.layout.graph]))

    @cached_property
    def _rank_of_die(self) -> dict[Place, int]:
        dies = list(self.layout.by_die)
        return {
            die: rank
            for rank, part in enumerate(split_evenly(len(dies), self.ranks.size))
            for die in dies[part]
        }

    def rank_of(self, place: Place) -> int:
        return self._rank_of_die[self.layout.die_of(place)]

    def own(self, places: list[Place]) -> list[Place]:
        """The places that this rank simulates."""
        return [place for place in places if self.rank_of(place) == self.ranks.rank]

    def check(self) -> None:
        if not self.workers:
            raise UsageError("no node is left to compute")
        if (working := len({self.rank_of(place) for place in self.workers})) < self.ranks.size:
            raise UsageError(f"{self.ranks.size} ranks need a die each, but only {working} would have one")

    def topology(self) -> Topology:
        """This rank's part. Its first nodes are its own `routers`. Only live links have bridges."""
        config = self.config
        columns, rows = self.layout.mesh
        topology = Topology()
        node = BLOCKS["d1_node"].design(config.node.traced)
        bridge = BLOCKS["link_bridge"].design(config.link)
        numbers = {
            (x, y): topology.add(node, x=x, y=y, columns=columns, rows=rows, core_off=n >= len(self.workers))
            for n, (x, y) in enumerate(self.routers)
        }
        owners = [self.rank_of(place) for place in self.routers]

        def join(a: int, a_link: str, b: int, b_link: str, delay: int = 0) -> None:
            topology.join(a, f"{a_link}_out", b, f"{b_link}_in", delay=delay)
            topology.join(b, f"{b_link}_out", a, f"{a_link}_in", delay=delay)

        for one, side, other in self.layout.links:
            if side in (Direction.WEST, Direction.NORTH):
                continue
            if self.layout.die_of(one) == self.layout.die_of(other):
                join(numbers[one], side.label, numbers[other], side.opposite.label)
            else:
                near = topology.add(bridge)
                far = topology.add(bridge)
                owners += [self.rank_of(one), self.rank_of(other)]
                join(numbers[one], side.label, near, "near")
                join(near, "far", far, "far", config.link_latency)
                join(far, "near", numbers[other], side.opposite.label)
        return topology.part(owners, self.ranks.rank)

    def worker_map(self) -> bytes:
        """`__worker_map` in d1_mesh.h: a bit for each place of the mesh, set if it computes."""
        computes = np.zeros(self.layout.mesh[::-1], bool)
        for x, y in self.workers:
            computes[y, x] = True
        return np.packbits(computes, bitorder="little").tobytes()


class Dies(Mesh):
    """A machine whose `places` are this rank's workers."""

    def __init__(self, assembly: Assembly, tables: Tables | None) -> None:
        self._assembly = assembly
        self._tables = tables
        self.ranks = assembly.ranks
        self._routers = assembly.own(assembly.routers)
        super().__init__(assembly.layout.mesh, assembly.config)

    def topology(self, mesh: tuple[int, int], config: object) -> Topology:
        return self._assembly.topology()

    def load_program(self, program: Executable) -> None:
        super().load_program(program)
        if address := program.symbol("__worker"):
            records = worker_records(self._assembly.workers)[self.first :]
            for node in self.nodes:
                self.load(node, address, records[node].tobytes())
        if address := program.symbol("__worker_map"):
            bits = self._assembly.worker_map()
            for node in self.nodes:
                self.load(node, address, bits)

    def _boot(self) -> None:
        super()._boot()
        if self._tables:
            load_tables(self.engine, {place: node for node, place in enumerate(self._routers)}, self._tables)

    def _places(self, mesh: tuple[int, int]) -> list[Place]:
        return self._assembly.own(self._assembly.workers)

    def _engine(self, topology: Topology, waves: Trace | None) -> Engine:
        return SplitEngine(topology, self.ranks) if self.ranks.size > 1 else super()._engine(topology, waves)

    def _any_fault(self, threads: int) -> bool:
        others = range(len(self.nodes), len(self._routers))
        return super()._any_fault(threads) or any(self.engine.get(n, "router_fault_cause") for n in others)

    def _all_late_faults(self, program: Executable) -> Iterator[tuple[Place, str]]:
        for node, place in enumerate(self._routers):
            yield from ((place, text) for text in self._late_faults(node, program))
