"""Transfers in both directions, and the semaphores that tell of them."""

from collections import Counter, defaultdict, deque
from dataclasses import replace

from ...hw.common.sram_map import locate
from ...hw.config import LINE_BYTES
from ...hw.d1.packets import NO_SEMAPHORE, Kind, Packet
from ...hw.d1.scalar_ports import State
from ...sim.golden.d1_network import Message, Transfer
from ...sim.golden.noc import Node, Rectangle
from .node_bench import Bench, NodeRig, node_case
from .node_code import Code
from .node_generator import LONGEST_SPAN, random_node, random_transfer
from .node_top import HERE

SOURCES, DESTINATIONS = range(0x3000, 0x4000), range(0x4000, 0x10000)
"""Nothing writes the first, in any node."""
USED = (0, 1, 2, 30, 31)
"""Semaphores."""
HAMMERED, STOP_LINE = range(0x2000, 0x3000), range(LINE_BYTES, 2 * LINE_BYTES)
STOP_HAMMERING = f"addi 1, 0, {STOP_LINE.start}; amoswap.w 2, 1, (1); exit 0"


class Traffic:
    """Makes transfers that do not race, and checks each as its last packet comes to another node."""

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
        """Its destination is often in the same word as the last one's."""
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


def hammer(bench: Bench, code: Code, victim: int) -> None:
    """Until thread 0 does `STOP_HAMMERING`, the others keep `victim`'s bank busy. Its code comes next."""
    sram = bench.config.sram
    lines = [line for line in HAMMERED[::LINE_BYTES] if locate(sram, line)[0] == locate(sram, victim)[0]]
    code.fork(bench.config.threads)
    code.text(f".org {STOP_LINE.start}; .word 0; .org {STOP_LINE.stop}")
    for thread in range(1, bench.config.threads):
        accesses = "amoadd.d 0, 5, (5); " * 4
        if thread < bench.config.vector_threads:
            accesses = "vload 0, 5, 0, 0, 0; vload 1, 5, 0, 0, 0; vstore 0, 5, 0, 0, 0; " * 2
        code.text(
            f"""thread_{thread}: li 5, {lines[thread]}
            again_{thread}: {accesses} lw 6, {STOP_LINE.start}(0); beq 6, 0, again_{thread}; exit 0"""
        )
    code.shared = STOP_LINE
    code.label("thread_0")


@node_case(cycles=20_000, when=lambda config: config.sram_banks <= 16)
async def a_semaphore_rises_only_after_its_data_has_committed(rig: NodeRig) -> None:
    """Looks into the banks whenever the semaphore rises. Every transfer ends in the busy bank."""
    bench, code, count = Bench(rig), Code(), 24
    random, sram = bench.random, rig.config.sram
    ends = [line for line in DESTINATIONS[256::LINE_BYTES] if locate(sram, line)[0] == locate(sram, 0)[0]]
    ends = [line + random.randint(1, LINE_BYTES) for line in ends[:: max(1, 4 // sram.banks)][:count]]
    spans = [range(end - random.randint(1, 130), end) for end in ends]
    hammer(bench, code, 0)
    own, incoming = [], []
    for number, span in enumerate(spans):
        source, peer = random.choice(SOURCES[:-130]), random.choice(bench.peers)
        push = Transfer(Kind.PUSH, Rectangle.at(HERE), source, span.start, len(span), arrived=3)
        pull = replace(push, kind=Kind.PULL, nodes=Rectangle.at(peer), local=span.start, remote=source)
        incoming += [(peer, push)] * (number % 3 == 0)
        own += ([], [push], [pull])[number % 3]
    code.text(f"addi 1, 0, 3; addi 2, 0, {count}; sem_take 3, 1, 2")
    code.chain(own)
    code.wait(3, count)
    code.text(STOP_HAMMERING)
    await bench.load(code, HAMMERED, SOURCES, range(DESTINATIONS.start, spans[-1].stop))
    started: set[int] = set()
    bench.on_transfer = lambda _, transfer: started.update(at for _, at in transfer.spans())
    rises = [0]

    def check() -> None:
        value = rig.read("watch_0_value")
        if rig.read("watch_0_armed") and value > rises[-1]:
            rises.append(value)
            done = sum(span.start in started and bench.committed(span) for span in spans)
            assert value <= done, f"the semaphore is {value}, but only {done} transfers have committed"

    rig.each_cycle(check)
    await bench.start(bench.everyone)
    await rig.until(lambda: rig.read("watch_0_armed"))
    for peer, push in incoming:
        await rig.step(random.randrange(25))
        bench.issue(peer, push)
    await bench.finish()
    assert len(rises) > count // 2, f"the watch showed only {rises}"


@node_case(cycles=10_000)
async def threads_sleep_on_a_semaphore_and_the_node_is_idle(rig: NodeRig) -> None:
    """Each thread wants two of the same semaphore, so every second signal lets one more go."""
    bench, code, threads = Bench(rig), Code(), range(rig.config.threads)
    code.wait(7, 2)
    code.text("exit 0")
    await bench.load(code)
    await bench.start(bench.everyone)
    for signals in range(2 * len(threads)):
        await bench.quiet()
        asleep = [thread for thread in threads if bench.state(thread) == State.SLEEPING]
        assert len(asleep) == len(threads) - signals // 2, f"{asleep} sleep after {signals} signals"
        for thread in asleep:
            watch = [rig.read(f"watch_{thread}_{name}") for name in ("armed", "semaphore", "wanted", "value")]
            assert watch == [1, 7, 2, signals % 2], f"thread {thread}'s watch is {watch}"
        cycles = rig.read("counters_cycles")
        for _ in range(20):
            await rig.step()
            assert rig.read("idle") and rig.read("counters_cycles") == cycles, "a sleeping node did something"
        for semaphore in (6, 7):
            bench.issue(
                bench.random.choice(bench.peers), Transfer(Kind.PUSH, Rectangle.at(HERE), arrived=semaphore)
            )
    await bench.finish()
    await bench.check_semaphores((6, 7))
    await bench.clear()
    await bench.check_semaphores((6, 7))


@node_case(cycles=10_000)
async def no_signal_is_lost_whichever_cycle_it_comes_in(rig: NodeRig) -> None:
    bench, code = Bench(rig), Code()
    code.text("addi 1, 0, 6; again: addi 1, 1, -1; bne 1, 0, again")
    code.wait(0)
    code.text("exit 0")
    await bench.load(code)
    slept = set()
    for delay in range(64):
        await bench.start()
        await rig.step(delay)
        slept.add(bench.state(0) == State.SLEEPING)
        bench.issue((1, HERE[1]), Transfer(Kind.PUSH, Rectangle.at(HERE), arrived=0))
        await bench.settle()
    assert slept == {False, True}, "the signals did not come both before and after the sleep"
