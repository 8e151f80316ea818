"""Programs that use the DMA, the list parser and the semaphores, on meshes of the node's RTL."""

from pathlib import Path

import numpy as np
import pytest

from dojix.hw.config import NodeConfig
from dojix.hw.d1.dma.packets import LARGEST_COUNT, MOST_ROWS, NO_SEMAPHORE, Kind
from dojix.sim import d1
from dojix.sim.tools.errors import CycleLimitError

SOURCE = Path(__file__).parents[1] / "fixtures/programs/transfers.c"
SRAM = NodeConfig().sram_size
ARRIVED, SENT = range(2)
DESCRIPTOR = np.dtype(
    [
        *((name, "<u4") for name in ("local_stride", "remote_stride", "rows")),
        *((name, "u1") for name in ("kind", "arrived", "sent", "dram")),
        *((name, "<u4") for name in ("local", "remote", "bytes")),
        ("nodes", "u1", 4),
        ("next", "<u4"),
        ("padding", "u1", 28),
    ]
)


def call(device, function, *arguments, max_cycles=50_000, **options):
    return device.run(SOURCE, *arguments, function=function, max_cycles=max_cycles, **options)


def noise(device, random, size):
    buffer = device.empty(size, np.uint8)
    buffer.write_each(random.integers(256, size=(len(device.nodes), size), dtype=np.uint8))
    return buffer


class Script:
    """Transfers for every node to start, each into a slot of its own, and what they must leave behind."""

    def __init__(self, device, seed, *, count, slot):
        self.device, self.slot, self.random = device, slot, np.random.default_rng(seed)
        nodes = len(device.nodes)
        self.sources = noise(device, self.random, 2 * slot)
        self.targets = noise(device, self.random, nodes * count * slot)
        self.held, self.expected = self.sources.read_each(), self.targets.read_each()
        self.descriptors = np.zeros((nodes, count), DESCRIPTOR)
        self.due = np.zeros((nodes, 2), np.uint32)

    def add(self, node, index, kind, corners, size, *, rows=1, offsets=(0, 0), strides=(0, 0)):
        """`offsets` and `strides` are the source's, then the target's."""
        places, (x0, y0, x1, y1) = self.device.nodes, corners
        others = [n for n, (x, y) in enumerate(places) if x0 <= x <= x1 and y0 <= y <= y1]
        sender, receivers = (others[0], [node]) if kind == Kind.PULL else (node, others)
        receivers = [n for n in receivers if kind != Kind.MULTICAST or n != node]
        source, target = offsets[0], (node * self.descriptors.shape[1] + index) * self.slot + offsets[1]
        for row in range(rows):
            start, end = source + row * strides[0], target + row * strides[1]
            self.expected[receivers, end : end + size] = self.held[sender, start : start + size]
        self.due[receivers, ARRIVED] += 1
        self.due[sender, SENT] += 1
        ends = ("remote", "local") if kind == Kind.PULL else ("local", "remote")
        fields = {
            "kind": kind,
            "rows": rows,
            "bytes": size,
            "nodes": corners,
            "arrived": ARRIVED,
            "sent": SENT,
        }
        fields |= zip(ends, (self.sources.address + source, self.targets.address + target), strict=True)
        fields |= zip((f"{end}_stride" for end in ends), strides, strict=True)
        for name, value in fields.items():
            self.descriptors[node, index][name] = value

    def add_random(self, node, index):
        random, kind = self.random, self.random.choice(list(Kind))
        pair = random.integers(self.device.mesh, size=(2, 2))
        corners = np.sort(pair, axis=0).ravel() if kind == Kind.MULTICAST else np.tile(pair[0], 2)
        size = random.choice([0, 1, 63, 64, 65, 128, *random.integers(200, size=4)])
        offsets = [random.choice([0, 1, 63, random.integers(64)]) for _ in range(2)]
        strides = [random.choice([0, size, 64, random.integers(250)]) for _ in range(2)]
        rows = random.choice([0, 1, 1, 1, 2, 4])
        self.add(node, index, kind, corners, size, rows=rows, offsets=offsets, strides=strides)

    def check(self, *, as_list, threads=1):
        device, count = self.device, self.descriptors.shape[1]
        script, due = device.empty(count * DESCRIPTOR.itemsize, np.uint8), device.empty(2, np.uint32)
        script.write_each(self.descriptors.view(np.uint8))
        due.write_each(self.due)
        left = device.buffer(np.ones(2, np.uint32))
        run = call(device, "play", script, count, as_list, due, left, threads=threads)
        np.testing.assert_array_equal(self.targets.read_each(), self.expected)
        assert not left.read_each().any(), "a semaphore rose too often"
        assert run.total("dma_descriptors") == as_list * self.descriptors.size
        return run


def check_random_transfers(device, seed, count, **options):
    script = Script(device, seed, count=count, slot=1024)
    for node, index in np.ndindex(script.descriptors.shape):
        script.add_random(node, index)
    script.check(**options)


@pytest.mark.parametrize(
    ("mesh", "as_list", "threads"), [((1, 1), False, 4), ((2, 2), False, 2), ((3, 2), True, 1)]
)
def test_random_transfers_copy_their_bytes_and_no_others(device, mesh, as_list, threads):
    check_random_transfers(device(mesh), 1, 60, as_list=as_list, threads=threads)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(8))
def test_random_transfers_on_a_larger_mesh(device, seed):
    check_random_transfers(device((5, 4)), seed, 50, as_list=seed % 2, threads=1 + seed // 2)


@pytest.mark.parametrize("mesh", [(3, 2), pytest.param((6, 6), marks=pytest.mark.soak)])
def test_all_to_all_pushes_and_pulls_at_once_do_not_deadlock(device, mesh):
    """All go for the same node at the same time, with more pulls than it can queue."""
    places = (device := device(mesh)).nodes
    kinds = [Kind.PULL, Kind.PULL, Kind.PULL, Kind.PUSH] if len(places) < 10 else [Kind.PULL]
    size = 2048 if len(places) < 10 else 832
    script = Script(device, 2, count=len(kinds) * len(places), slot=size)
    for node, index in np.ndindex(script.descriptors.shape):
        script.add(node, index, kinds[index % len(kinds)], 2 * places[index // len(kinds)], size)
    assert script.check(as_list=True).total("dma_blocked") > 0


def test_each_call_of_the_header(device):
    device = device((3, 1))
    source, out = noise(device, np.random.default_rng(3), 128), device.empty((5, 192), np.uint8)
    call(device, "each_call", source, out, 192)
    held, expected = source.read_each(), np.zeros((3, *out.shape), np.uint8)
    before, after = np.roll(held, 1, axis=0), np.roll(held, -1, axis=0)
    expected[:, 0, 1:101] = before[:, 5:105]
    expected[:, 1, 63:129] = after[:, :66]
    expected[1:, 2, :90] = held[0, 7:97]
    for row, byte in np.ndindex(10, 3):
        expected[:, 3, 4 * row + byte] = before[:, 11 * row + byte]
        expected[:, 4, 4 * row + byte] = after[:, 11 * row + byte]
    np.testing.assert_array_equal(out.read_each(), expected)


@pytest.mark.parametrize(("pull", "both", "offset"), [(0, 0, 0), (1, 0, 5), (0, 1, 5), (1, 1, 0)])
def test_a_transfer_moves_a_line_a_cycle(device, pull, both, offset):
    """A node that both reads and writes loses some cycles to bank conflicts."""
    device, lines = device((2, 1)), 1024
    source, target = (device.empty(64 * (lines + 1), np.uint8) for _ in range(2))
    took = device.empty(1, np.int64)
    call(device, "stream", source.address + offset, target, 64 * lines, pull, both, took)
    assert lines < took.read_each().max() < lines * (1.07 if both else 1) + 150


@pytest.mark.parametrize("signals", [False, True])
def test_a_semaphore_rises_only_after_its_data_under_bank_conflicts(device, signals):
    device, words = device((2, 1)), 39
    block, stale = device.empty(words + 1, np.int64), device.empty(1, np.int64)
    call(device, "race", block, words, 8, signals, stale, threads=4)
    assert block.read((1, 0))[:words].tolist() == [8] * words
    assert block.read((1, 0))[words] > 8 * words, "the atomics did not keep the bank busy"
    assert stale.read((1, 0)) == 0


def test_transfers_are_ordered_with_scalar_and_vector_accesses(device):
    device, values = device((2, 1)), np.arange(17, dtype=np.int32)
    inbox = device.buffer(values)
    call(device, "relay", inbox, device.empty(17, np.int32), 6)
    np.testing.assert_array_equal(inbox.read(), values + 12)


@pytest.mark.parametrize("mesh", [(1, 1), (1, 3), (4, 2), pytest.param((7, 5), marks=pytest.mark.soak)])
def test_no_node_leaves_the_barrier_before_all_have_entered(device, mesh):
    device = device(mesh)
    entered, left = device.empty(4, np.int64), device.empty(4, np.int64)
    call(device, "meet", entered, left, 4)
    last_in = entered.read_each().max(axis=0)
    assert (last_in < left.read_each()).all()
    assert (left.read_each() < last_in + 600).all()


def test_threads_share_a_semaphore_and_lose_no_wake(device):
    taken = np.zeros(4, np.int64)
    call(device(), "share", 12, taken, threads=4)
    assert taken.tolist() == [0, 12, 24, 36]


def test_a_full_queue_holds_up_only_its_thread(device):
    device, finished, size = device(), np.zeros(2, np.int64), 32768
    call(device, "overfill", *(device.empty(size, np.uint8) for _ in range(2)), size, finished, threads=2)
    assert finished[0] - finished[1] > 2000


def test_a_mesh_of_sleepers_ends_at_once_and_says_who_waits(device):
    with pytest.raises(d1.Deadlock, match=r"semaphore 2\b"):
        call(device((2, 1)), "wait_for", 2, 3, max_cycles=10**12)


FREE = SRAM - 4096
PUSH = {"x": 0, "y": 0, "remote": FREE, "local": FREE, "bytes": 64, "rows": 1, "stride": 0, "arrived": -1}


@pytest.mark.parametrize(
    ("passes", "fails", "message"),
    [
        ({"x": 1}, {"x": 2}, r"node \(2, 0\), outside"),
        (None, {"y": 1}, r"node \(0, 1\), outside"),
        (None, {"x": 256}, "outside the mesh"),
        ({"arrived": 63}, {"arrived": 64}, "semaphore 64 does not"),
        (None, {"arrived": 255}, "does not exist"),
        ({"local": SRAM - 64}, {"local": SRAM - 63}, "this node's SRAM"),
        ({"rows": 3, "stride": 2016}, {"rows": 3, "stride": 2017}, "other node's SRAM"),
        ({"stride": 1 << 24}, {"rows": 2, "stride": 1 << 24}, "other node's SRAM"),
        (None, {"bytes": 1 << 32}, "this node's SRAM"),
        ({"rows": MOST_ROWS, "bytes": 0}, {"rows": MOST_ROWS + 1, "bytes": 0}, "65,535 rows"),
    ],
)
@pytest.mark.filterwarnings("ignore::dojix.sim.d1.DeviceWarning")  # Both nodes push to the same bytes.
def test_a_bad_transfer_stops_its_thread_and_its_near_miss_does_not(device, passes, fails, message):
    device = device((2, 1))
    if passes:
        assert call(device, "push_rows", *(PUSH | passes).values()).total("dma_transfers") == 2
    with pytest.raises(d1.Fault, match=message):
        call(device, "push_rows", *(PUSH | fails).values())


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("wait_for", (64, 1), "semaphore 64 does not"),
        ("wait_for", (2, LARGEST_COUNT + 1), "semaphore 2 is over"),
        ("add_then_signal", (LARGEST_COUNT, 1), "semaphore 2 is over"),
        ("add_then_signal", (LARGEST_COUNT - 1, 1), "semaphore 2 is over 65,535, in a transfer"),
        ("walk", (FREE + 32,), "not a 64-byte line"),
        ("walk", (SRAM,), "not a 64-byte line"),
    ],
)
def test_other_misuse_faults(device, function, arguments, message):
    with pytest.raises(d1.Fault, match=message):
        call(device(), function, *arguments)


def two_signals(device, **second):
    """A list of two empty pushes to node (0, 0), with some fields of the second changed."""
    script, descriptors = device.empty(2 * DESCRIPTOR.itemsize, np.uint8), np.zeros(2, DESCRIPTOR)
    descriptors["kind"], descriptors["sent"] = Kind.PUSH, NO_SEMAPHORE
    descriptors["next"][0] = script.address + DESCRIPTOR.itemsize
    for name, value in second.items():
        descriptors[name][1] = value
    script.write(descriptors.view(np.uint8))
    return script


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"kind": 0}, "unknown kind"),
        ({"kind": Kind.MULTICAST, "nodes": (0, 1, 0, 0)}, "corners swapped"),
        ({"next": 8}, "address 0x8, which is not a 64-byte line"),
    ],
)
def test_a_bad_descriptor_is_named(device, second, message):
    script = two_signals(device := device(), **second)
    with pytest.raises(d1.Fault, match=f"{message}.*descriptor at address {script.address + 64:#x}"):
        call(device, "walk", script)


def test_an_endless_list_meets_the_cycle_limit(device):
    script = two_signals(device := device(), next=SRAM - 2 * DESCRIPTOR.itemsize)
    with pytest.raises(CycleLimitError):
        call(device, "walk", script, max_cycles=3000)
