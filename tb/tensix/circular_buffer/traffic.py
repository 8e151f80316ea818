"""Constrained-random generators for `circular_buffer`, and the tests that run them on `bench.py`.

`Pipeline` plays well-behaved producer and consumer kernels, and checks end to end that every page arrives.
`RandomStimulus` sends anything, legal or not, and relies on the bench's comparison with the reference model.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.faults import Cause
from ....hw.tensix.torus.packet import L1_ADDRESS_BITS
from ....sim.golden.tensix.circular_buffer import NUMBERS, WRAP, Command, Setup, Transfer
from ...kit import Beat, Rig, case
from .bench import Bench, Kernel

T = TypeVar("T")
BufferRig = Rig[CircularBufferConfig]

FAULTS = (
    Cause.NO_SUCH_BUFFER,
    Cause.BAD_BUFFER,
    Cause.PAST_END,
    Cause.NEVER_MET,
    Cause.PUSH_INTO_FULL,
    Cause.PUSH_WHILE_FILLING,
    Cause.POP_WHILE_UNSENT,
    Cause.TRANSFER_LEAVES_BUFFER,
)


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


class Pipeline:
    """Numbered pages pass along a chain of buffers, through a stand-in for L1 at the addresses answered.

    Client n pops from buffer n − 1 and pushes into buffer n, `blocks[n]` pages at a time.
    """

    def __init__(self, bench: Bench, chain: Sequence[Setup], blocks: Sequence[int], pages: int) -> None:
        self.arrived: list[int] = []
        self._bench, self._chain, self._blocks, self._pages = bench, chain, blocks, pages
        self._l1 = np.full(bench.config.l1_size, -1)

    async def start(self) -> None:
        await self._bench.set_up(*self._chain)
        for client in range(len(self._blocks)):
            self._bench.launch(client, self._kernel(client))

    async def finish(self) -> None:
        await self._bench.rig.until(lambda: not self._bench.kernels)
        assert self.arrived == list(range(self._pages)), "pages were lost, repeated or overwritten"
        assert not self._bench.seen

    def _kernel(self, client: int) -> Kernel:
        block = self._blocks[client]
        upstream = [setup.buffer for setup in self._chain[max(client - 1, 0) : client]]
        downstream = [setup.buffer for setup in self._chain[client : client + 1]]

        def places(response: Beat) -> np.ndarray:
            return response["address"] + response["page_size"] * np.arange(block)

        for first in range(0, self._pages, block):
            numbers = np.arange(first, first + block)
            for buffer in upstream:
                numbers = self._l1[places((yield Command(Op.WAIT, buffer, block)))]
            for buffer in downstream:
                self._l1[places((yield Command(Op.RESERVE, buffer, block)))] = numbers
                yield Command(Op.PUSH, buffer, block)
            for buffer in upstream:
                yield Command(Op.POP, buffer, block)
            if not downstream:
                self.arrived += numbers.tolist()


class RandomStimulus:
    """Drives random commands, setups, transfers, tolerances and clears, at and just beside every limit."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._rng = bench, bench.rig.rng
        self._buffers = [0]

    async def run(self, cycles: int) -> None:
        bench, rng = self._bench, self._rng
        for cycle in range(cycles):
            if cycle % 250 == 0:
                self._change_scene(with_last=cycle == 0)
            for client, source in enumerate(bench.sources):
                if not source.pending:
                    bench.send(client, *self._command(client))
            if not bench.setups.pending and rng.random() < (0.3 if bench.rig.read("idle") else 0.03):
                bench.setups.send(self._setup(self._buffer())._asdict())
            tag = int(rng.integers(2 * bench.config.transfers))
            if bench.busy >> tag & 1:
                bench.complete(tag)
            elif rng.random() < 0.4:
                bench.issue(tag, self._transfer())
            if rng.random() < 0.03:
                bench.tolerate(*(cause for cause in FAULTS if rng.random() < 0.4))
            bench.rig.write("fault_clear", int(rng.random() < 0.4))
            await bench.rig.step()

    async def finish(self) -> None:
        """Releases every blocked client, by removing the buffer that it waits on."""
        bench = self._bench
        while bench.jobs or any(source.pending for source in bench.sources):
            await bench.set_up(*(Setup(job.command.buffer, 0, 0, 0) for job in bench.jobs.values()))
            await bench.rig.step()

    def _change_scene(self, with_last: bool) -> None:
        """Picks a few buffers to concentrate on, sets them up again, and changes the stall rates."""
        bench, rng = self._bench, self._rng
        self._buffers = rng.integers(bench.config.buffers, size=rng.integers(1, 4)).tolist()
        self._buffers += [bench.config.buffers - 1] * with_last
        for buffer in {*self._buffers, *(job.command.buffer for job in bench.jobs.values())}:
            bench.setups.send(self._setup(buffer)._asdict())
        for source, sink in zip(bench.sources, bench.sinks, strict=True):
            source.idle, sink.stall = pick(rng, (0, 0, 0.5)), pick(rng, (0, 0, 0.5))

    def _buffer(self) -> int:
        return (
            int(self._rng.integers(NUMBERS)) if self._rng.random() < 0.04 else pick(self._rng, self._buffers)
        )

    def _setup(self, buffer: int) -> Setup:
        rng, l1 = self._rng, self._bench.config.l1_size
        pages = min(pick(rng, (1, 2, 3, 5, 6, 7, 12, 100, int(rng.integers(1, WRAP)), WRAP - 1)), l1)
        page_size = pick(rng, (1, l1 // pages, *rng.integers(1, l1 // pages + 1, size=2).tolist()))
        slack = l1 - pages * page_size
        base = pick(rng, (0, slack, int(rng.integers(slack + 1))))
        setup = Setup(buffer, base, page_size, pages, rng.random() < 0.3, rng.random() < 0.3)
        huge = int(rng.integers(1 << L1_ADDRESS_BITS))
        spoilers = ({"pages": 0}, {"page_size": 0}, {"base": slack + 1}, {"base": huge}, {"page_size": huge})
        return setup._replace(**pick(rng, spoilers)) if rng.random() < 0.25 else setup

    def _command(self, client: int) -> Command:
        rng, model, buffer = self._rng, self._bench.model, self._buffer()
        op = pick(rng, (*Op, Op.PUSH, Op.POP, Op.PUSH, Op.POP))
        size = int(model.pages[buffer])
        to_end = (int(model.ends[buffer]) - model.pointer(client, op, buffer)) // max(
            model.page_size[buffer], 1
        )
        limit = pick(rng, (0, 1, 1, to_end, size, model.count(op, buffer), int(rng.integers(size + 1))))
        pages = rng.integers(WRAP) if rng.random() < 0.03 else limit + pick(rng, (0, 0, 0, 1))
        return Command(op, buffer, int(pages) % WRAP, self._address(buffer))

    def _address(self, buffer: int) -> int:
        """For an assignment: mostly a page of the buffer, but also beside it, or beside the end of L1."""
        rng, model, l1 = self._rng, self._bench.model, self._bench.config.l1_size
        page = model.base[buffer] + model.page_size[buffer] * rng.integers(model.pages[buffer] + 1)
        marks = (page, page, page, model.base[buffer], model.ends[buffer], l1, rng.integers(l1))
        address = max(int(pick(rng, marks)) + pick(rng, (-1, 0, 0, 0, 1)), 0)
        return address if rng.random() < 0.95 else int(rng.integers(1 << L1_ADDRESS_BITS))

    def _transfer(self) -> Transfer:
        rng, bench, buffer = self._rng, self._bench, self._buffer()
        client, fills = pick(rng, bench.clients), rng.random() < 0.5
        pointer = bench.model.pointer(client, Op.PUSH if fills else Op.POP, buffer)
        marks = (bench.model.base[buffer], pointer, pointer + bench.model.page_size[buffer])
        marks += (bench.model.ends[buffer],)
        start, end = sorted(max(int(pick(rng, marks)) + pick(rng, (-1, 0, 0, 1)), 0) for _ in range(2))
        return Transfer(start, min(end, (1 << L1_ADDRESS_BITS) - 1), fills, client)


def random_pipeline(bench: Bench) -> Pipeline:
    """As many stages as there are clients and buffers for, with page counts that are no powers of two."""
    rng, config = bench.rig.rng, bench.config
    buffers = rng.permutation(config.buffers)[: config.clients - 1].tolist()
    share = config.l1_size // len(buffers)
    chain = []
    for place, buffer in enumerate(buffers):
        pages = pick(rng, (6, 12, 18))
        chain.append(Setup(buffer, place * share, int(rng.integers(1, share // pages + 1)), pages))
    return Pipeline(bench, chain, rng.integers(1, 4, size=len(chain) + 1).tolist(), pages=42)


def several_clients(config: CircularBufferConfig) -> bool:
    return config.clients > 1


@case(cycles=12_000, when=several_clients)
async def pipelines_deliver_every_page_under_random_schedules(rig: BufferRig) -> None:
    bench = Bench(rig)
    for _ in range(3):
        for source, sink in zip(bench.sources, bench.sinks, strict=True):
            source.idle, sink.stall = rig.rng.uniform(0, 0.6, size=2).tolist()
        pipeline = random_pipeline(bench)
        await pipeline.start()
        await pipeline.finish()


@case(cycles=4_000, when=several_clients)
async def more_than_65536_pages_pass_through_one_buffer(rig: BufferRig) -> None:
    bench = Bench(rig, idle=0.2, stall=0.2)
    pipeline = Pipeline(bench, [Setup(0, 7, 1, 1995)], blocks=(665, 399), pages=35 * 1995)
    await pipeline.start()
    await pipeline.finish()


@case(cycles=1_000, when=lambda config: config.clients > 1 and config.l1_size >= WRAP)
async def the_longest_buffer_fills_and_wraps(rig: BufferRig) -> None:
    bench, longest = Bench(rig, idle=0.2, stall=0.2), WRAP - 1
    setup = Setup(0, 1, (rig.config.l1_size - 1) // longest, longest)
    pipeline = Pipeline(bench, [setup], blocks=(longest, longest // 5), pages=3 * longest)
    await pipeline.start()
    await pipeline.finish()


@case(cycles=8_000)
async def any_commands_setups_and_transfers_match_the_model(rig: BufferRig) -> None:
    bench = Bench(rig)
    stimulus = RandomStimulus(bench)
    await stimulus.run(4_000)
    await stimulus.finish()
    met = {cause for cause, _ in bench.seen}
    assert met == ({*FAULTS, Cause.POP_OF_UNPUSHED} if rig.config.faults else set())


@case(cycles=2_000)
async def a_reset_in_mid_traffic_leaves_nothing(rig: BufferRig) -> None:
    bench = Bench(rig)
    stimulus = RandomStimulus(bench)
    for _ in range(6):
        await stimulus.run(int(rig.rng.integers(40, 120)))
        await bench.reset()
    assert (await bench.ask(bench.consumer, Op.READ_POINTER, rig.config.buffers - 1))["end"] == 0
