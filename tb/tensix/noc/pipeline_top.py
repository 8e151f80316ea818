"""The RTL top level for the integration tests in `pipeline.py`.

It is a 3×1 torus: a DRAM endpoint, a `tensix_noc` node with circular buffers (the "core"), and a second node
(the "relay").
"""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....hw.common.shared import shared
from ....hw.config import CircularBufferConfig, TensixDramConfig, TensixNocConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.tensix.circular_buffer import ports as buffer_ports
from ....hw.tensix.circular_buffer.top import CircularBuffers
from ....hw.tensix.dram.top import DramNode
from ....hw.tensix.faults import Cause
from ....hw.tensix.noc.top import TensixNoc
from ....hw.tensix.noc_ports import CLIENT
from ....hw.tensix.torus.topology import torus_links

DRAM, CORE, RELAY = PLACES = ((0, 0), (1, 0), (2, 0))
DRAM_ADDRESS_BITS = 20
KERNELS = ("reader", "writer")

BUFFER_CLIENT = wiring.Signature(
    {
        "command": Out(stream.Signature(buffer_ports.COMMAND)),
        "response": In(stream.Signature(buffer_ports.RESPONSE)),
    }
)
OVERVIEW = data.StructLayout(
    {
        "dram_reading": 1,
        "reader_needs": buffer_ports.Need,
        "pages_held": 4,
        "writer_needs": buffer_ports.Need,
        "flit_to_relay": 1,
        "relay_asleep": 1,
        "dram_writing": 1,
        "buffer_fault": Cause,
        "buffer_warning": Cause,
        "core_fault": Cause,
        "relay_fault": Cause,
    }
)
"""The first group of the save file: the stages from top to bottom."""


class Pipeline(wiring.Component):
    """The three nodes, with a command port for each kernel that the test plays.

    The reader and the writer are clients of the core's NoC and of its buffers. The relay has one NoC client.
    """

    overview: data.View
    setup: stream.Interface
    relay_noc: Any
    axi: Any

    def __init__(self, config: TensixNocConfig) -> None:
        self._dram = DramNode(config.ring.part(TensixDramConfig, address_bits=DRAM_ADDRESS_BITS, bursts=2))
        self._core, self._relay = TensixNoc(config), TensixNoc(config)
        self._buffers = CircularBuffers(
            CircularBufferConfig(
                buffers=2, clients=len(KERNELS), l1_size=config.l1_size, transfers=config.transfers
            )
        )
        super().__init__(
            {
                "overview": Out(OVERVIEW),
                "setup": In(stream.Signature(buffer_ports.SETUP)),
                **{
                    f"{kernel}_{name}": In(client)
                    for kernel in KERNELS
                    for name, client in (("buffers", BUFFER_CLIENT), ("noc", CLIENT))
                },
                "relay_noc": In(CLIENT),
                "axi": self._dram.signature.members["axi"],
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core: Any = self._core
        relay: Any = self._relay
        buffers: Any = self._buffers
        now = Signal(TIME_BITS)
        m.d.sync += now.eq(now + 1)
        nodes = dict(zip(PLACES, (self._dram, core, relay), strict=True))
        for ((x, y), node), name in zip(nodes.items(), ("dram", "core", "relay"), strict=True):
            m.submodules[name] = shared(node)
            m.d.comb += [
                node.x.eq(x),
                node.y.eq(y),
                node.columns.eq(len(PLACES)),
                node.rows.eq(1),
                node.now.eq(now),
            ]
        for sender, out, receiver, in_ in torus_links(len(PLACES), 1):
            wiring.connect(m, getattr(nodes[sender], out), getattr(nodes[receiver], in_))

        m.submodules.buffers = shared(buffers)
        wiring.connect(m, core.transfers, buffers.transfers)
        wiring.connect(m, wiring.flipped(self.setup), buffers.setup)
        for number, kernel in enumerate(KERNELS):
            client = getattr(self, f"{kernel}_buffers")
            wiring.connect(m, wiring.flipped(client.command), buffers.command[number])
            wiring.connect(m, buffers.response[number], wiring.flipped(client.response))
            wiring.connect(
                m, wiring.flipped(getattr(self, f"{kernel}_noc")), getattr(core, f"client_{number}")
            )
        wiring.connect(m, wiring.flipped(self.relay_noc), relay.client_0)
        wiring.connect(m, self._dram.axi, wiring.flipped(self.axi))

        stages: dict[str, Value] = {
            "dram_reading": self.axi.rvalid & self.axi.rready,
            "reader_needs": buffers.waits[0].need,
            "pages_held": buffers.levels[0],
            "writer_needs": buffers.waits[1].need,
            "flit_to_relay": core.noc1_west_out.flit.valid,
            "relay_asleep": relay.client_0.wait.blocked,
            "dram_writing": self.axi.wvalid & self.axi.wready,
            "buffer_fault": buffers.fault.cause,
            "buffer_warning": buffers.warning.cause,
            "core_fault": core.fault.cause,
            "relay_fault": relay.fault.cause,
        }
        m.d.comb += [self.overview[name].eq(value) for name, value in stages.items()]
        return m
