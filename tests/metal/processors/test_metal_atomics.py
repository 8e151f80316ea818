"""Kernels' own atomics on L1, and the trace of the processors' accesses."""

from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal.machine.history import CoreHistory

KERNEL = Path(__file__).parents[2] / "fixtures/metal/processors/atomics.cpp"
COUNT, EVERY_OPERATION, ON_A_VARIABLE, LOCKED_BY_EXCHANGE, LOCKED_BY_OR, LONG_COUNT = range(6)
CORE, ROUNDS = (0, 0), 40


@pytest.fixture(scope="module")
def device():
    with metal.Device(grid=(1, 1)) as device:
        yield device


def run(device, scene, first, roles=("reader",), **options):
    """Returns the 32 words of L1, which all start as `first`."""
    words, program = device.buffer(np.full(32, first, np.uint32), memory="l1"), metal.Program()
    for role in roles:
        getattr(program, role)(KERNEL, CORE, runtime_args=[scene, words])
    device.run(program, strict=True, **options)
    return words.read(np.uint32).tolist(), words.address


def line_of(mark):
    (number,) = (n for n, line in enumerate(KERNEL.read_text().splitlines(), 1) if line.endswith(f"@{mark}"))
    return f"atomics.cpp:{number}"


def test_each_operation_gives_the_old_value_and_leaves_the_new(device):
    old, operand = 0xFFFF_FF0C, 0x10A
    new = [operand, 0x16, old - operand, old & operand, old | operand, old ^ operand]
    assert run(device, EVERY_OPERATION, old)[0][:20] == [*new, operand, old, old, operand, *[old] * 10]


def test_none_is_lost_among_five_processors_and_both_nocs_and_the_trace_has_their_order(device, monkeypatch):
    batches, take = [], CoreHistory.take
    monkeypatch.setattr(CoreHistory, "take", lambda history: batches.append(take(history)) or batches[-1])
    words, address = run(device, COUNT, 0, roles=("reader", "writer", "compute"))
    assert words[:3] == [5 * ROUNDS + 2 * 1000 * ROUNDS, 0, 5 * ROUNDS]

    accesses = np.sort(np.concatenate([each for batch in batches for each in batch.accesses.values()]))
    assert len(np.unique(accesses["cycle"])) == len(accesses)
    counter, guarded = (accesses[accesses["address"] == address + offset] for offset in (0, 8))
    assert (counter["read"] & counter["write"]).all()
    assert (counter["data"] % 1000).tolist() == list(range(1, 5 * ROUNDS + 1))
    steps = [step for n in range(5 * ROUNDS) for step in ((1, 0, n), (0, 1, n + 1))]
    assert guarded[["read", "write", "data"]].tolist() == steps
    for batch in batches:
        for processor, events in batch.events.items():
            assert not np.intersect1d(events["cycle"], batch.accesses[processor]["cycle"]).size


def test_one_in_the_private_ram_is_a_fault(device):
    with pytest.raises(metal.Fault, match=f"{line_of('variable')} .* private RAM. Only L1 has atomics"):
        run(device, ON_A_VARIABLE, 0)


@pytest.mark.parametrize(("scene", "mark"), [(LOCKED_BY_EXCHANGE, "exchange"), (LOCKED_BY_OR, "or")])
def test_the_watchdog_names_a_lock_that_is_never_released(device, scene, mark):
    with pytest.raises(metal.Deadlock, match=line_of(mark)):
        run(device, scene, 1, watchdog=200, max_cycles=20_000)


def test_the_watchdog_lets_a_count_go_on(device):
    assert run(device, LONG_COUNT, 0, watchdog=200)[0][0] == 1000


@pytest.mark.parametrize(
    ("kind", "use", "place"),
    [
        ("uint32_t", "uint32_t seen = 0; word.compare_exchange_strong(seen, 1)", "lacking.cpp:4"),
        ("uint8_t", "word++", "lacking.cpp:4"),
        ("uint64_t", "word++", "__atomic_fetch_add_8"),
    ],
)
def test_what_a_card_lacks_does_not_build(device, tmp_path, kind, use, place):
    lines = ["#include <atomic>", "void kernel_main() {", f"auto& word = *(std::atomic<{kind}>*)0x20000;"]
    (path := tmp_path / "lacking.cpp").write_text("\n".join([*lines, f"{use};", "}"]))
    program = metal.Program()
    program.reader(path, CORE)
    with pytest.raises(metal.CompileError, match=f"{place} needs an atomic operation that Blackhole's"):
        device.run(program)
