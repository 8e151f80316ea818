"""Tests of `d1_node`'s DMA engine: constrained-random transfers in both directions, under back-pressure.

`Traffic` is their generator and scoreboard, and they run on `bench.py`. The other tests in this folder share
the address ranges `SOURCES` and `DESTINATIONS`.
"""

from collections import Counter, defaultdict, deque
from dataclasses import replace

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import NO_SEMAPHORE, Kind, Packet
from ....hw.d1.scalar.ports import State
from ....sim.golden.d1.network import Message, Transfer
from ....sim.golden.noc.mesh import Node, Rectangle
from .bench import Bench, NodeRig, node_case
from .code import Code
from .generator import LONGEST_SPAN, random_node, random_transfer
from .top import HERE

SOURCES, DESTINATIONS = range(0x3000, 0x4000), range(0x4000, 0x10000)
"""Nothing writes the first, in any node."""
USED = (0, 1, 2, 30, 31)
"""Semaphores."""


class Traffic:
    """Generates race-free transfers, and checks each one's data as its last packet reaches another node."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._next = bench, DESTINATIONS.start
        self._due: defaultdict[tuple[Node, Packet], deque[dict[int, bytearray]]] = defaultdict(deque)
        self.arrivals: Counter[tuple[Node, int]] = Counter()
        """This node's, by source and semaphore."""
        bench.on_transfer, bench.others.on_packet = self._expect, self._check

    @property
    def used(self) -> range:
        return range(DESTINATIONS.start, self._next + LINE_BYTES)

    def transfer(self, kind: Kind, other: Node) -> Transfer:
        """A random transfer to unused memory, often starting in the word where the previous one ended."""
        random = self._bench.random
        transfer = random_transfer(random, kind, other, SOURCES, range(LONGEST_SPAN))
        start = self._next + random.choice((0, -self._next % LINE_BYTES, random.randrange(LINE_BYTES)))
        transfer = replace(transfer, **{"local" if kind == Kind.PULL else "remote": start})
        self._next = max((at + transfer.bytes for _, at in transfer.spans()), default=self._next)
        return replace(
            transfer, **{name: random.choice((*USED, NO_SEMAPHORE)) for name in ("arrived", "sent")}
        )

    def code(self, count: int) -> Code:
        """Each thread starts this many transfers, alone or in lists, and waits for none."""
        code, random, threads = Code(), self._bench.random, self._bench.config.threads
        code.fork(threads)
        for thread in range(threads):
            code.label(f"thread_{thread}")
            transfers = [self.transfer(random.choice(list(Kind)), random_node(random)) for _ in range(count)]
            while transfers:
                if length := random.choice((0, 0, 0, 1, 4)):
                    code.chain(transfers[:length])
                else:
                    code.transfer(transfers[0])
                del transfers[: length or 1]
            code.text("dma_list 1, 0; exit 0")
        return code

    def incoming(self, count: int) -> list[tuple[Node, Transfer]]:
        """Random transfers for other nodes to issue to this one, each with its issuer."""
        random = self._bench.random
        return [
            (random.choice(self._bench.peers), self.transfer(random.choice(list(Kind)), HERE))
            for _ in range(count)
        ]

    def _expect(self, issuer: Node, transfer: Transfer) -> None:
        source, destinations = transfer.ends(issuer)
        for node in destinations:
            if node == HERE:
                self.arrivals[source, transfer.arrived] += 1
            elif source == HERE:
                memory = self._bench.model.memory[node]
                rows = {at: memory[at : at + transfer.bytes] for _, at in transfer.spans()}
                self._due[node, Packet.DATA if transfer.kind == Kind.PULL else Packet.WRITE].append(rows)

    def _check(self, node: Node, message: Message) -> None:
        if message.last and message.kind in (Packet.WRITE, Packet.DATA):
            assert self._due[node, message.kind], f"node {node} got {message}, which no transfer explains"
            for address, row in self._due[node, message.kind].popleft().items():
                got = self._bench.others.mesh.memory[node][address : address + len(row)]
                assert got == row, f"a transfer left {got.hex()} at {address:#x} of {node}, not {row.hex()}"


@node_case(cycles=40_000)
async def transfers_in_both_directions_under_back_pressure(rig: NodeRig) -> None:
    bench, arrivals = Bench(rig), rig.monitor("arrival").beats
    for rate in (0, 0.4, 0.85):
        traffic = Traffic(bench)
        code, incoming = traffic.code(40 // rig.config.threads), traffic.incoming(40)
        await bench.load(code, SOURCES, traffic.used)
        bench.others.disturb(rate)
        await bench.start(bench.everyone)
        for node, transfer in incoming:
            bench.issue(node, transfer)
            await rig.step(bench.random.choice((0, 0, 0, 20)))
        await bench.finish()
        await bench.check_semaphores(USED)
        assert Counter(((a["source_x"], a["source_y"]), a["semaphore"]) for a in arrivals) == traffic.arrivals
        arrivals.clear()
    assert rig.read("dma_counters_transfers") == 3 * (40 // rig.config.threads) * rig.config.threads
    assert rig.read("dma_counters_blocked") and rig.read("dma_counters_descriptors")


@node_case(cycles=30_000)
async def dma_peers_holds_every_transfer_that_was_queued_before_it(rig: NodeRig) -> None:
    """The links are slow, so that most of them are still in the queue, or in a list, when it is asked."""
    bench, code = Bench(rig), Code()
    traffic, random = Traffic(bench), bench.random
    for count in (0, *[1] * 8, *[2] * 6, 3, 3, 12):
        transfers = [traffic.transfer(random.choice(list(Kind)), random_node(random)) for _ in range(count)]
        listed = random.randint(0, count)
        for transfer in transfers[listed:]:
            code.transfer(transfer)
        code.chain(transfers[:listed])
        code.text("dma_peers 1")
    code.transfer(replace(traffic.transfer(Kind.PUSH, (1, 1)), bytes=1, rows=1))
    code.text("exit 0; again: dma_peers 1; exit 0")
    bench.others.disturb(0.6)
    await bench.run(code, SOURCES, traffic.used)
    await bench.clear()
    await bench.start(1, "again")
    await bench.finish()


@node_case(cycles=10_000)
async def responses_sink_while_every_way_out_is_blocked(rig: NodeRig) -> None:
    """The node's pull is answered late, when its links are full and it has more pulls than it can serve."""
    bench = Bench(rig)
    traffic, code, peer = Traffic(bench), Code(), (1, HERE[1])
    pull = Transfer(Kind.PULL, Rectangle.at(peer), DESTINATIONS.stop - 2048, SOURCES.start, 2048, arrived=5)
    code.transfer(pull)
    code.transfer(Transfer(Kind.PUSH, Rectangle.at(peer), SOURCES.start, pull.local - 2048, len(SOURCES)))
    code.wait(5)
    code.text("exit 0")
    await bench.load(code, SOURCES, range(pull.local, DESTINATIONS.stop))
    bench.others.held.add(peer)
    for receiver in bench.others.receivers:
        receiver.blocked = {0, 1}
    await bench.start()
    for _ in range(rig.config.transfers + 30):
        bench.issue((0, 0), traffic.transfer(Kind.PULL, HERE))
    await rig.step(300)
    assert bench.state(0) == State.SLEEPING and not rig.read("idle")
    bench.others.held.clear()
    await rig.until(lambda: bench.state(0) == State.EXITED)
    for receiver in bench.others.receivers:
        receiver.blocked = set()
    await bench.finish()
