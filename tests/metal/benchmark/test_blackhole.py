"""The `blackhole` preset's timing as a kernel sees it, and its benchmark on made-up measurements."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from dojix.sim import metal
from dojix.sim.torus import CARD_BANK
from dojix.tb.benchmarks import blackhole
from dojix.tb.benchmarks.workloads.card_latencies import Entry, Mechanism, Memory, Pattern
from dojix.tb.benchmarks.workloads.card_transfers import open_card, place, simulate

WRITE = Entry(
    mechanism=Mechanism.UNICAST,
    pattern=Pattern.ONE_TO_ONE,
    memory=Memory.L1,
    transfers=1,
    peers=0,
    same_axis=False,
    stateful=False,
    loopback=False,
    noc=0,
    cycles={},
)
PAIR = {"arch": 3, "num_subordinates": 0}
"""The key of `WRITE`."""


@pytest.fixture(scope="module")
def card():
    with open_card((2, 2)) as device:
        yield device


def cycles(device, size=64, **changes):
    entry = replace(WRITE, **changes)
    return simulate(device, entry, place(entry), size)


def write_file(rows, sizes=(64, 128, 256)):
    entries = [{"key": key, "latencies": list(latencies)} for key, latencies in rows]
    Path("card.yaml").write_text(yaml.safe_dump({"transaction_sizes": list(sizes), "entries": entries}))
    return Path("card.yaml")


def test_a_small_grid_has_the_whole_toruss_distances(card):
    """A round trip goes once round each ring that it uses: the column's, and then also the row's 17 hops."""
    assert cycles(card) - cycles(card, same_axis=True) == 17 * card.config.hop_cycles
    assert [tuple(card.dram_coordinates(bank)) for bank in (0, 7)] == [(0, 11), (9, 6)]


def test_small_transfers_go_at_their_intervals(card):
    config = card.config
    for pattern, interval in (
        (Pattern.ONE_FROM_ONE, config.read_interval),
        (Pattern.ONE_TO_ONE, config.write_interval),
    ):
        few, more = (cycles(card, pattern=pattern, transfers=count) for count in (4, 14))
        assert more - few == 10 * interval


def test_only_a_multicast_that_follows_a_linked_one_needs_no_reservation(card):
    def each_further(mechanism):
        square = {"pattern": Pattern.ONE_TO_ALL, "peers": 4, "loopback": True, "mechanism": mechanism}
        return (cycles(card, transfers=14, **square) - cycles(card, transfers=4, **square)) / 10

    assert each_further(Mechanism.LINKED_MULTICAST) == card.config.write_interval
    assert each_further(Mechanism.MULTICAST) == 3 + 2 * card.config.reserve_cycles + 1


def test_the_cards_dram_is_the_default_on_its_floorplan_and_can_be_changed(card):
    def read_and_write(device):
        patterns = (Pattern.ONE_FROM_ONE, Pattern.ONE_TO_ONE)
        return [cycles(device, memory=Memory.ONE_DRAM_BANK, pattern=pattern) for pattern in patterns]

    with metal.Device((1, 1), preset="blackhole", release="0.67", dram_latency=300) as slower:
        gained = [a - b for a, b in zip(read_and_write(slower), read_and_write(card), strict=True)]
    assert gained == [300 - latency for latency in CARD_BANK.latencies]


def test_a_load_from_l1_can_be_used_after_eight_cycles(card, tmp_path):
    (tmp_path / "chase.cpp").write_text(
        """void kernel_main() {
          uint32_t link = get_write_ptr(0);
          *reinterpret_cast<volatile uint32_t*>(link) = link;
          #pragma nounroll
          for (int pass = 0; pass < 2; pass++) {  // The second finds the cache warm.
            const uint32_t start = get_timestamp_32b();
            asm volatile(".rept 32; lw %0, 0(%0); .endr" : "+r"(link));
            const uint32_t cycles = get_timestamp_32b() - start;
            DPRINT << cycles / 32 << ENDL();
          }
        }"""
    )
    program = metal.Program()
    program.circular_buffer((0, 0), index=0, pages=1)
    program.reader(tmp_path / "chase.cpp", (0, 0))
    assert card.run(program).prints[-1] == "8"


def test_cores_that_read_from_each_other_are_not_slowed_by_each_others_requests(card):
    """In a pool, the waiting requests would leave the data one slot, and a third of the rate."""
    lines = 4 * 4 * 4096 // 64
    assert cycles(card, 4096, pattern=Pattern.ALL_FROM_ALL, peers=4, transfers=16) < 2.5 * lines


def test_the_score_is_of_the_held_out_cases_alone(card, dojix):
    short, long = cycles(card), cycles(card, 256)
    path = write_file(
        [
            ({"num_subordinates": 0}, (1, 2, 3)),  # Wormhole's.
            (PAIR, (short / 2, 1, long / 2)),  # For the fit.
            (PAIR, (short, 1, long / 1.1)),
            (PAIR, (short / 0.7, 1, 1)),  # Its last size is padding.
        ]
    )
    result = dojix("bench", "blackhole", "--measurements", path, "--json")
    assert result.status == 0, result.err
    figures = json.loads(result.out)
    assert (figures["blackhole_noc_cases"], figures["blackhole_fitted_cases"]) == (3, 2)
    assert figures["blackhole_noc_median_error"] == pytest.approx(0.1)
    assert figures["blackhole_noc_p90_error"] == pytest.approx(0.26)
    assert figures["blackhole_fitted_median_error"] == pytest.approx(1)
    assert Path("build/bench/blackhole-errors.png").stat().st_size


def test_cases_are_chosen_by_their_cost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    square = {"arch": 3, "pattern": 3, "mechanism": 1, "num_subordinates": 64}
    keys = [
        PAIR,
        PAIR | {"num_transactions": 1024},
        PAIR | {"num_transactions": 1025},
        square | {"num_transactions": 16},
        square | {"num_transactions": 17},
        PAIR | {"pattern": 5, "memory": 1},  # Every core reads DRAM.
        square | {"num_subordinates": 63},  # No test has this shape.
        square | {"pattern": 7, "num_subordinates": 11},
    ]
    cases = blackhole.read_cases(write_file([(key, (1, 2, 3)) for key in keys], sizes=(1024, 2048, 4096)))
    assert [(case.entry.transfers, case.size, case.fitted, case.is_scored) for case in cases] == [
        (1, 1024, True, False),
        (1, 4096, True, False),
        (1024, 1024, False, True),
        (16, 1024, False, True),
        (1, 1024, False, False),
        (1, 4096, False, False),
    ]


def with_entry(entry):
    return f"transaction_sizes: [64]\nentries: [{entry}]".encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "no list of transaction_sizes"),
        (b"a: [1,\n b: }", "not valid YAML, at line 2"),
        (b"\xff\x00\x80", "not valid YAML"),
        (b"[" * 5000, "not valid YAML"),
        (b"transaction_sizes: [64]", "no list of entries"),
        (b"transaction_sizes: [128, 64]\nentries: []", "rising multiples of 64"),
        (with_entry("7"), "entry 1: it has no key"),
        (with_entry("{key: {}, latencies: [1]}"), "no entry is Blackhole's"),
        (with_entry("{key: {arch: 3}, latencies: [1, 2]}"), "entry 1: latencies must list 1 number"),
        (with_entry("{key: {arch: 3}, latencies: [.nan]}"), "positive number"),
        (with_entry("{key: {arch: 3, pattern: 10}, latencies: [1]}"), "10 is not a valid Pattern"),
        (with_entry("{key: {arch: 3, stateful: 2}, latencies: [1]}"), "stateful must be true or false"),
        (with_entry("{key: {arch: 3, posted: true}, latencies: [1]}"), "unknown field 'posted'"),
        (with_entry("{key: {arch: 3}, latencies: [1]}"), "no case to score"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_before_any_benchmark_runs(dojix, content, words):
    if content is not None:
        Path("card.yaml").write_bytes(content)
    result = dojix("bench", "die", "blackhole", "--measurements", "card.yaml")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "card.yaml" in result.err and words in result.err


def test_the_file_and_the_benchmark_need_each_other(dojix):
    for call, words in (("blackhole", "needs --measurements"), ("--measurements x", "must be named")):
        result = dojix("bench", *call.split())
        assert result.status == 2 and words in result.err
