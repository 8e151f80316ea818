# amaranth: UnusedElaboratable=no
"""The arbiter and the queue, at sizes and in uses that the SRAM's regression does not reach."""

import random
from collections import deque

import pytest
from amaranth.sim import Simulator

from dojix.hw.common.arbiter import RoundRobin
from dojix.hw.common.queue import BypassQueue
from dojix.hw.common.sram.bank import Bank


def run(component, bench):
    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_arbiter_grants_in_turn(count):
    arbiter, rng = RoundRobin(count), random.Random(count)

    async def bench(ctx):
        line = deque(range(count))
        for _ in range(500):
            requests, hold = rng.getrandbits(count), rng.random() < 0.3
            ctx.set(arbiter.requests, requests)
            ctx.set(arbiter.hold, hold)
            if requests:
                while not requests >> line[0] & 1:
                    line.rotate(-1)
                assert (ctx.get(arbiter.winner), ctx.get(arbiter.grant)) == (line[0], 1 << line[0])
                line.rotate(0 if hold else -1)
            else:
                assert ctx.get(arbiter.grant) == 0
            await ctx.tick()

    run(arbiter, bench)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_queue_keeps_order_and_its_promise_of_room(depth):
    queue, rng = BypassQueue(16, depth=depth), random.Random(depth)

    async def bench(ctx):
        held, sent, promised, fullest = deque(), 0, False, 0
        for _ in range(1000):
            valid, ready = rng.random() < 0.6, rng.random() < 0.6
            ctx.set(queue.i.valid, valid)
            ctx.set(queue.i.payload, sent)
            ctx.set(queue.o.ready, ready)
            assert ctx.get(queue.i.ready) or not promised
            promised = ctx.get(queue.room)
            if valid and ctx.get(queue.i.ready):
                held.append(sent)
                sent += 1
            assert ctx.get(queue.o.valid) == bool(held)
            if held and ready:
                assert ctx.get(queue.o.payload) == held.popleft()
            fullest = max(fullest, len(held))
            await ctx.tick()
        assert fullest == depth

    run(queue, bench)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: RoundRobin(0), "count"),
        (lambda: BypassQueue(8, depth=0), "depth"),
        (lambda: Bank(rows=1, width=64, mask_bits=8), "rows"),
        (lambda: Bank(rows=2, width=64, mask_bits=7), "mask_bits"),
    ],
)
def test_bad_parameters_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
