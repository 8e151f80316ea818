"""The test environment of `d1_bridge`: modelled nodes, constrained-random traffic and a scoreboard.

The tests in `regression.py` pair a `Bench`, on the bridge's mesh side, with an AXI4 master from `host.py` or
`bursts.py`.
"""

from typing import Any

from ....hw.common.axi import PAGE_BYTES
from ....hw.config import BridgeConfig
from ....sim.golden.d1.network import Mesh
from ...kit import Rig
from ..model_nodes import ModelNodes
from .host import Host

BridgeRig = Rig[BridgeConfig]
PAGES = 2
SIZE = PAGES * PAGE_BYTES
HOME = (0, 0)


class Bench:
    """Puts a modelled mesh of up to 3×3 nodes, with random memory contents, behind the bridge.

    `expected` is the scoreboard: what each node's memory should hold after the AXI writes so far.
    """

    def __init__(self, rig: BridgeRig) -> None:
        config = rig.config
        self.rig, self.random = rig, rig.new_random()
        columns, rows = (min(3, (1 << bits) - 1) for bits in (config.column_bits, config.row_bits))
        rig.write("columns", columns)
        rig.write("rows", rows)
        self.mesh = mesh = Mesh(columns, rows, size=SIZE, semaphores=1)
        for memory in mesh.memory.values():
            memory[:] = rig.rng.bytes(SIZE)
        self.expected = {node: memory.copy() for node, memory in mesh.memory.items()}
        self.nodes = ModelNodes(rig, mesh, exits={"requests": mesh.nodes}, entries={"responses": mesh.nodes})
        rig.monitor("requests_flit").on_beat(self._check_source)

    def _check_source(self, flit: dict[str, int]) -> None:
        assert (flit["source_x"], flit["source_y"]) == (0, self.mesh.rows), f"a wrong source: {flit}"
        assert not self.rig.read("idle"), "idle is high as a flit leaves"

    def begin_random(self, host: Host, count: int) -> tuple[list[Any], dict[Any, bytes]]:
        """Starts `count` random accesses, which write one page of the nodes and read the other.

        Returns the pending writes, and each pending read with the data that it should return.
        """
        random, width = self.random, self.rig.config.data_bytes
        page, node, writes, reads = random.randrange(PAGES), HOME, [], {}
        for _ in range(count):
            node = random.choice((node, random.choice(self.mesh.nodes)))
            size = random.choice((width.bit_length() - 1, random.randrange(width.bit_length())))
            length = random.randint(1, random.choice((2, 12)) << size)
            start = random.randint(0, PAGE_BYTES - length)
            if random.random() < 0.5:
                start, content = start + page * PAGE_BYTES, random.randbytes(length)
                self.expected[node][start : start + length] = content
                writes.append(host.begin_write(node, start, content, size=size))
            else:
                start += (1 - page) * PAGE_BYTES
                reads[host.begin_read(node, start, length, size=size)] = self.expected[node][start:][:length]
        return writes, reads

    async def run_random(self, host: Host, count: int) -> None:
        writes, reads = self.begin_random(host, count)
        await host.succeed(writes)
        self.check_memory()
        for result, expected in zip(await host.succeed(list(reads)), reads.values(), strict=True):
            assert result.data == expected, (
                f"at {result.address:#x}: {result.data.hex()}, not {expected.hex()}"
            )

    def check_memory(self) -> None:
        for node, memory in self.mesh.memory.items():
            assert memory == self.expected[node], f"node {node} differs from what was written"

    async def settle(self) -> None:
        await self.rig.until(lambda: self.nodes.settled and self.rig.read("idle"))
        self.check_memory()
