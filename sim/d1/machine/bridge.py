"""A host's driver for the `d1_bridge` block's RTL, in the native engine. It uses only the AXI port."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from ....hw.common.axi import PAGE_BYTES, Burst, Response
from ....hw.common.sram.protocol import WORD_BYTES
from ....hw.config import NODE_ADDRESS_BITS, BridgeConfig
from ....hw.d1.bridge.lane import REGISTER_BASE
from ....hw.d1.registers import CONSOLE_BYTES, REGISTERS, console_offset
from ...catalogue import BLOCKS
from ...engine.native import Engine, Topology
from ...tools.errors import CycleLimitError, ToolError, UsageError, unknown
from ..types import Place

LONGEST_BURST = 256
TIMEOUT_CYCLES = 100_000
"""Cycles with no handshake after which the bus is taken to be stuck."""

AxiBeats = deque[Mapping[str, int]]


def axi_address(config: BridgeConfig, node: Place, address: int) -> int:
    """Where an address in a node is on the bridge's AXI port."""
    x, y = node
    if x not in range(1 << config.column_bits) or y not in range(1 << config.row_bits):
        raise UsageError(
            f"node {node} does not fit {config.column_bits} bits of x and {config.row_bits} of y"
        )
    if address not in range(1 << NODE_ADDRESS_BITS):
        raise UsageError(f"an address in a node must be below {1 << NODE_ADDRESS_BITS:#x}, not {address:#x}")
    return (y << config.column_bits | x) << NODE_ADDRESS_BITS | address


def register_address(offset: int) -> int:
    return REGISTER_BASE + offset


def attach(topology: Topology, corner: int, config: BridgeConfig) -> int:
    """Adds a bridge, joined to `corner`, which is the mesh's south-west node. Returns its number."""
    size = {name: topology.node(corner).pins[name] for name in ("columns", "rows")}
    bridge = topology.add(BLOCKS["d1_bridge"].design(config), **size, axi_bready=1, axi_rready=1)
    topology.join(bridge, "requests", corner, "west_in")
    topology.join(corner, "south_out", bridge, "responses")
    return bridge


class BridgeHost:
    """An AXI4 manager that drives the bridge.

    Each call runs the engine until its last response has come. A response other than OKAY raises.
    """

    def __init__(self, engine: Engine, bridge: int, config: BridgeConfig) -> None:
        self._engine = engine
        self._bridge = bridge
        self._config = config

    def write(self, node: Place, address: int, content: bytes) -> None:
        width = self._config.data_bytes
        bursts = AxiBeats(self._bursts(node, address, len(content)))
        lasts = [beat == burst["len"] for burst in bursts for beat in range(burst["len"] + 1)]
        padded = bytes(address % width) + content
        beats = AxiBeats()
        for number, last in enumerate(lasts):
            word = padded[number * width : (number + 1) * width]
            first_byte = address % width if number == 0 else 0
            strobes = (1 << len(word)) - (1 << first_byte)
            beats.append({"data": int.from_bytes(word, "little"), "strb": strobes, "last": last})
        answers = self._exchange({"aw": bursts, "w": beats}, "b", len(bursts))
        self._check(answers, f"writing {len(content)} bytes at {address:#x} of node {node}")

    def read(self, node: Place, address: int, count: int) -> bytes:
        width = self._config.data_bytes
        bursts = AxiBeats(self._bursts(node, address, count))
        answers = self._exchange({"ar": bursts}, "r", sum(burst["len"] + 1 for burst in bursts))
        self._check(answers, f"reading {count} bytes at {address:#x} of node {node}")
        return b"".join(beat["data"].to_bytes(width, "little") for beat in answers)[address % width :][:count]

    def set(self, node: Place, name: str, value: int) -> None:
        self.write(node, self._register(name), value.to_bytes(WORD_BYTES, "little"))

    def get(self, node: Place, name: str) -> int:
        """A register, by the name that the node's port has, such as `status_0_pc`."""
        return int.from_bytes(self.read(node, self._register(name), WORD_BYTES), "little")

    def start(self, nodes: Iterable[Place], entry: int, threads: int) -> None:
        """Starts the first `threads` of each node. All are cleared first, as one may signal another."""
        nodes = list(nodes)
        for node in nodes:
            self.set(node, "control_clear", 1)
            self.set(node, "control_entry", entry)
        for node in nodes:
            self.set(node, "control_start", (1 << threads) - 1)

    def printed(self, node: Place) -> bytes:
        """The end of what the node has printed since reset: as much as its ring holds."""
        end = self.get(node, "progress_printed")
        first = max(end - CONSOLE_BYTES, 0)
        starts = range(first - first % WORD_BYTES, end, WORD_BYTES)
        words = (self.read(node, register_address(console_offset(start)), WORD_BYTES) for start in starts)
        return b"".join(words)[first % WORD_BYTES :][: end - first]

    @staticmethod
    def _register(name: str) -> int:
        if name not in REGISTERS:
            raise unknown("register", name, REGISTERS)
        return register_address(REGISTERS[name].offset)

    def _bursts(self, node: Place, address: int, count: int) -> Iterator[Mapping[str, int]]:
        """Splits a span into INCR bursts, none of which crosses a 4 KiB page."""
        width = self._config.data_bytes
        end = address + count
        if address < REGISTER_BASE < end:
            raise UsageError(f"{count} bytes at {address:#x} run from the SRAM into the control registers")
        longest = min(PAGE_BYTES, LONGEST_BURST * width)
        while address < end:
            stop = min(end, address - address % longest + longest)
            yield {
                "addr": axi_address(self._config, node, address),
                "len": (stop - 1) // width - address // width,
                "size": width.bit_length() - 1,
                "burst": Burst.INCR.value,
            }
            address = stop

    def _exchange(self, offers: Mapping[str, AxiBeats], reply: str, count: int) -> list[dict[str, int]]:
        """Sends each channel's beats as fast as they are taken, and takes `count` from `reply`."""
        engine = self._engine
        bridge = self._bridge
        fields = ("resp", "data") if reply == "r" else ("resp",)
        answers: list[dict[str, int]] = []
        deadline = engine.cycle + TIMEOUT_CYCLES
        while len(answers) < count:
            for channel, beats in offers.items():
                engine.set(bridge, f"axi_{channel}valid", bool(beats))
                if beats:
                    taken = engine.get(bridge, f"axi_{channel}ready")
                    for field, value in (beats.popleft() if taken else beats[0]).items():
                        engine.set(bridge, f"axi_{channel}{field}", value)
            if engine.get(bridge, f"axi_{reply}valid"):
                answers.append({field: engine.get(bridge, f"axi_{reply}{field}") for field in fields})
                deadline = engine.cycle + TIMEOUT_CYCLES
            if engine.cycle == deadline:
                raise CycleLimitError(f"the bridge gave no response for {TIMEOUT_CYCLES} cycles")
            engine.run(1)
        return answers

    @staticmethod
    def _check(answers: Iterable[Mapping[str, int]], doing: str) -> None:
        if worst := max((answer["resp"] for answer in answers), default=0):
            raise ToolError(f"{doing} gave {Response(worst).name}")
