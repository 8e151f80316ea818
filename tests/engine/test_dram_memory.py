"""The engine's memory, driven by the host through a node that is nothing but AXI registers."""

from dataclasses import replace

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dojix.hw.common import axi
from dojix.sim.engine.native import AxiMemory, Engine, Topology
from dojix.sim.tools.errors import UsageError
from dojix.sim.verilog.emit import emit

WIDTH = 64
MEMORY = AxiMemory(size=1 << 39, latency=200, bytes_per_cycle=47)
MEMBERS = axi.write_members(address_bits=40, data_bytes=WIDTH) | axi.read_members(
    address_bits=40, data_bytes=WIDTH
)


class Puppet(wiring.Component):
    """Drives each of its master's outputs with what `next_<name>` was a cycle before."""

    def __init__(self):
        inputs = {f"next_{name}": In(member.shape) for name, member in MEMBERS.items() if member.flow == Out}
        super().__init__({"axi": Out(wiring.Signature(MEMBERS)), **inputs})

    def elaborate(self, platform):
        m = Module()
        for name, member in MEMBERS.items():
            if member.flow == Out:
                m.d.sync += getattr(self.axi, name).eq(getattr(self, f"next_{name}"))
        return m


@pytest.fixture(scope="module")
def design():
    return emit(Puppet(), "puppet")


class Master:
    """Sends what is queued on each channel as soon as it can, and records every beat with its cycle."""

    def __init__(self, design, memory):
        topology = Topology()
        topology.attach(topology.add(design), "axi", memory)
        self.engine = Engine(topology)
        self.queued = {"aw": [], "w": [], "ar": []}
        self.beats = {channel: [] for channel in ("aw", "w", "b", "ar", "r")}

    def read(self, address, beats, **fields):
        self.queued["ar"].append({"addr": address, "len": beats - 1, "size": 6, "burst": 1, "id": 0} | fields)

    def write(self, address, words, strobes=(1 << WIDTH) - 1):
        self.queued["aw"].append({"addr": address, "len": len(words) - 1, "size": 6, "burst": 1, "id": 1})
        self.queued["w"] += [
            {"data": w, "strb": strobes, "last": n == len(words) - 1} for n, w in enumerate(words)
        ]

    def run(self, cycles, ready=lambda cycle: True):
        engine = self.engine
        for _ in range(cycles):
            # The puppet's register is a cycle ahead of the handshake, which always succeeds at these depths.
            for channel, queue in self.queued.items():
                engine.set(0, f"next_{channel}valid", bool(queue))
                for field, value in (queue.pop(0) if queue else {}).items():
                    engine.set(0, f"next_{channel}{field}", value)
            for channel in "rb":
                engine.set(0, f"next_{channel}ready", ready(engine.cycle))
            before = {name: engine.get(0, f"axi_{name}") for name in MEMBERS}
            engine.run(1)
            wires = {n: before[n] if m.flow == Out else engine.get(0, f"axi_{n}") for n, m in MEMBERS.items()}
            for channel, beats in self.beats.items():
                if wires[f"{channel}valid"] and wires[f"{channel}ready"]:
                    beats.append(wires | {"cycle": engine.cycle - 1})

    def seen(self, channel, field="cycle"):
        return [beat[field] for beat in self.beats[channel]]


@pytest.mark.parametrize(("latency", "write_latency"), [(1, None), (2, None), (200, None), (30, 4)])
def test_the_latency_is_what_was_set(design, latency, write_latency):
    master = Master(design, replace(MEMORY, latency=latency, write_latency=write_latency))
    master.read(0, 1)
    master.run(latency + 5)
    master.write(0, [1])
    master.run(latency + 5)
    assert master.seen("r") == [master.seen("ar")[0] + latency]
    assert master.seen("b") == [master.seen("w")[0] + (write_latency or latency)]


@pytest.mark.parametrize("rate", [20, 47, 47.5, 64])
@pytest.mark.parametrize(("reads", "writes"), [(256, 0), (0, 256), (128, 128)])
def test_reads_and_writes_share_the_bandwidth_that_was_set(design, rate, reads, writes):
    master = Master(design, replace(MEMORY, latency=10, bytes_per_cycle=rate))
    master.run(50)  # Time spent resting earns nothing.
    for page in range(reads // 64):
        master.read(4096 * page, 64)
    for line in range(writes):
        master.write(WIDTH * line, [line])
    master.run(int(256 * WIDTH / rate) + 20)
    cycles = sorted(master.seen("r") + master.seen("b"))
    assert len(cycles) == 256
    assert cycles[-1] - cycles[0] == int(255 * WIDTH / rate)


def test_the_host_and_the_bus_see_the_same_bytes_under_stalls(design):
    master, rng, base = Master(design, MEMORY), np.random.default_rng(1), MEMORY.size - 8192
    expected = np.zeros(8192, np.uint8)
    expected[4001:4300] = rng.integers(256, size=299)
    master.engine.load_bytes(0, "axi", base + 4001, expected[4001:4300])
    lines, lanes = rng.integers(256, size=(3, WIDTH), dtype=np.uint8), rng.random(WIDTH) < 0.5
    strobes = sum(1 << int(lane) for lane in np.flatnonzero(lanes))
    master.write(base + 4096, [int.from_bytes(line, "little") for line in lines], strobes)
    master.run(100)
    assert np.array_equal(master.engine.read_bytes(0, "axi", base, 8192), expected), "written before its time"
    expected.reshape(-1, WIDTH)[64:67, lanes] = lines[:, lanes]
    master.read(base, 64, id=1)
    master.read(base + 4096, 64)
    master.run(800, ready=lambda cycle: rng.random() < 0.4)
    assert (
        b"".join(word.to_bytes(WIDTH, "little") for word in master.seen("r", "rdata")) == expected.tobytes()
    )
    assert np.array_equal(master.engine.read_bytes(0, "axi", base, 8192), expected)
    assert master.seen("r", "rlast") == ([0] * 63 + [1]) * 2
    assert master.seen("r", "rid") == [1] * 64 + [0] * 64
    assert (master.seen("b", "bid"), master.seen("b", "bresp")) == ([1], [0])


def test_it_answers_what_it_cannot_serve_with_an_error(design):
    master = Master(design, replace(MEMORY, latency=1))
    master.read(MEMORY.size - WIDTH, 1)
    master.read(MEMORY.size, 1)
    master.read(4096 - WIDTH, 2)
    master.read(0, 1, size=5)
    master.read(0, 1, burst=0)
    master.write(MEMORY.size, [1, 2])
    master.run(30)
    assert (master.seen("r", "rresp"), master.seen("b", "bresp")) == ([0, 3, 2, 2, 2, 2], [3])


def test_wrong_calls_are_refused(design):
    engine, topology = Master(design, MEMORY).engine, Topology()
    topology.attach(topology.add(design), "axi", MEMORY)
    for call, message in (
        (lambda: Master(design, replace(MEMORY, bytes_per_cycle=65)), "carries 64 bytes"),
        (lambda: replace(MEMORY, size=100), "multiple of 4096"),
        (lambda: replace(MEMORY, latency=0), "latency must be"),
        (lambda: replace(MEMORY, bytes_per_cycle=0), "bytes_per_cycle must be"),
        (lambda: topology.attach(0, "bus", MEMORY), "lacks the output bus_awvalid"),
        (lambda: topology.attach(0, "axi", MEMORY), "has a memory already"),
        (lambda: engine.set(0, "axi_rvalid", 1), "driven by the engine"),
        (lambda: engine.read_bytes(0, "bus", 0, 1), "no memory is attached"),
        (lambda: engine.read_bytes(0, "axi", 0, -1), "not in a memory"),
        (lambda: engine.load_bytes(0, "axi", MEMORY.size - 1, b"ab"), "not in a memory"),
    ):
        with pytest.raises(UsageError, match=message):
            call()
