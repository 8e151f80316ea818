"""Directed tests of `d1_node`'s semaphores: when they are incremented, and how threads sleep and wake.

The tests run on `bench.py`. `hammer`, which makes background bank contention, is also used by `order.py`.
"""

from dataclasses import replace

from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import Kind
from ....hw.d1.scalar.ports import State
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from .bench import Bench, NodeRig, node_case
from .code import Code
from .top import HERE
from .transfers import DESTINATIONS, SOURCES

HAMMERED, STOP_LINE = range(0x2000, 0x3000), range(LINE_BYTES, 2 * LINE_BYTES)
STOP_HAMMERING = f"addi 1, 0, {STOP_LINE.start}; amoswap.w 2, 1, (1); exit 0"


def hammer(bench: Bench, code: Code, victim: int) -> None:
    """Emits code with which every thread but 0 keeps the bank of the address `victim` busy.

    They loop until thread 0 runs `STOP_HAMMERING`. The caller emits thread 0's code next.
    """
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
    ends = [line + random.randint(1, LINE_BYTES) for line in ends[:: max(2, 4 // sram.banks)][:count]]
    spans = [range(end - random.randint(1, 128), end) for end in ends]
    hammer(bench, code, 0)
    own, incoming = [], []
    for number, span in enumerate(spans):
        source, peer = random.choice(SOURCES[:-128]), random.choice(bench.peers)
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
