"""The D1's segmented performance counter, at values that no program has time to reach."""

from random import Random

import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator

from dojix.hw.d1.scalar.counters import count_up
from dojix.hw.d1.scalar.ports import COUNTER_BITS


@pytest.mark.parametrize("boundary", [2**16, 3 * 2**16, 2**32 - 2**16, 2**32, 5 * 2**32, 2**COUNTER_BITS])
def test_a_count_is_exact_in_every_cycle_as_it_carries_into_the_next_segment(boundary):
    random, first = Random(boundary), boundary - 10
    m, counter, increment = Module(), Signal(COUNTER_BITS, init=first), Signal(2)
    count_up(m, counter, increment, name="events")

    async def count(context):
        expected = first
        for events in random.choices(range(3), k=40):
            context.set(increment, events)
            await context.tick()
            expected += events
            assert context.get(counter) == expected % 2**COUNTER_BITS
        assert expected > boundary

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(count)
    simulator.run()
