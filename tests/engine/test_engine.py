"""The native engine, on meshes of routers."""

import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest
import pywellen
from amaranth import Module
from amaranth.lib import stream, wiring

from dojix.hw.config import MeshConfig, RouterConfig
from dojix.sim.engine.native import Delays, Engine, Topology, Trace
from dojix.sim.golden.noc import mesh as noc
from dojix.sim.tools.errors import CycleLimitError, UsageError
from dojix.sim.tools.toolchain import YOSYS, Toolchain
from dojix.sim.traffic import TrafficMesh, router_design
from dojix.sim.verilog.emit import emit
from dojix.tb.benchmarks.workloads import traffic as patterns
from dojix.tb.harness import runner

SMALL = RouterConfig(data_bytes=9, header_bits=16, slots=3)
MESH = TrafficMesh(3, 3, SMALL)


def deliver(mesh, packets, **options):
    with mesh.start(packets, **options) as engine:
        engine.run_until_idle(1_000_000)
        arrivals, flits = mesh.arrivals(engine, packets), mesh.counters(engine, "flits")
        patterns.check_delivery(mesh, packets, arrivals, flits)
        return arrivals, (engine.cycle, mesh.counters(engine, "stalls").tolist()), engine.node_cycles


def bursts(mesh):
    """Floods, with quiet spells between them."""
    packets = patterns.flood(mesh, 120, np.random.default_rng(3), multicast=0.3)
    packets["release"] = 1 + np.arange(len(packets)) // (30 * mesh.nodes) * 1000
    return packets


def test_it_agrees_with_the_whole_verilog_on_every_link_in_every_cycle(tmp_path):
    config = MeshConfig(**vars(SMALL), columns=3, rows=3)
    outcome = runner.simulate("mesh", config, module="dojix.tb.noc.lockstep", folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)


@pytest.mark.parametrize("delay", [0, 1, 6, 70])
def test_threads_and_skipping_change_no_result(delay):
    """Nor do windows of cycles, which a run until idle has only if it skips."""
    mesh = replace(MESH, delay=delay)
    arrivals, totals, every_node_cycle = deliver(mesh, bursts(mesh), threads=1, skip_idle=False)
    assert every_node_cycle == totals[0] * 2 * mesh.nodes
    for threads, skip_idle in ((1, True), (2, False), (2, True)):
        again = deliver(mesh, bursts(mesh), threads=threads, skip_idle=skip_idle)
        assert np.array_equal(again[0], arrivals)
        assert again[1] == totals
        assert (again[2] < 0.8 * every_node_cycle) == skip_idle


@pytest.mark.parametrize("delay", [0, 1, 2, 200])
def test_lone_packets_take_the_zero_load_latency(delay):
    mesh = TrafficMesh(4, 2, SMALL, delay)
    sources, targets = np.divmod(np.arange(mesh.nodes**2), mesh.nodes)
    packets = mesh.unicasts(sources, targets, 1 + np.arange(len(sources)) * 10 * (1 + delay))
    arrivals, _, _ = deliver(mesh, packets)
    expected = noc.zero_load_latency(patterns.places(mesh, sources), patterns.places(mesh, targets), delay)
    assert np.array_equal(arrivals["cycle"], (packets["release"] + expected)[arrivals["packet"]])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_watch_ends_a_slice_in_the_very_cycle(threads):
    mesh = replace(MESH, delay=6)
    packets = mesh.unicasts(0, 8, 20)
    with mesh.start(packets, threads=threads) as engine:
        cycles = [cycle for cycle in engine.slices(1000, 1) if engine.get(0, "east_out_flit_valid")]
        end = engine.cycle
    with mesh.start(packets, threads=threads) as engine:
        with engine.watching(0, ["west_out_flit_valid", "east_out_flit_valid"], 1):
            assert [next(engine.slices(1000, 1000))] == cycles
            with pytest.raises(UsageError, match="one watch"), engine.watching(0, ["idle"], 1):
                pass
        assert list(engine.slices(1000, 1000)) == [end]
        for port, value in (("east_out_flit_data", 1), ("x", 1), ("idle", 2)):
            with (
                pytest.raises(UsageError, match="not an output of up to 64"),
                engine.watching(0, [port], value),
            ):
                pass


def test_a_delay_holds_up_one_stream_until_the_next_reset():
    packets = MESH.unicasts([0, 1], [1, 0])

    def arrivals(engine):
        for node in (0, 1):
            engine.set(2 * node + 1, "length", 1)
        engine.run_until_idle(1000)
        return np.sort(MESH.arrivals(engine, packets), order="packet")["cycle"]

    def restart(engine, **options):
        for node in (0, 1):
            engine.set(2 * node + 1, "length", 0)
        engine.reset()
        engine.run_until_idle(1000)
        if options:
            engine.rewind(**options)

    with MESH.start(packets) as engine:
        plain = arrivals(engine)
        restart(engine, delays=Delays(streams={(0, "east_out_flit"): 5}))
        east, west = arrivals(engine) - plain
        assert east - west == 5
        restart(engine)
        east, west = arrivals(engine) - plain
        assert east == west


@pytest.mark.parametrize(
    ("delays", "words"),
    [
        (Delays(streams={(0, "west_out_flit"): 1}), "not an output stream that is joined"),
        (Delays(streams={(0, "east_out_flit"): -1}), "delay must be 0 to"),
        (Delays(memories={(0, "axi"): 1}), "no memory is attached"),
    ],
)
def test_a_bad_delay_is_refused(delays, words):
    with MESH.start(MESH.unicasts(0, 1)) as engine, pytest.raises(UsageError, match=words):
        engine.rewind(delays=delays)


def test_a_new_size_of_mesh_builds_nothing(monkeypatch):
    deliver(MESH, MESH.unicasts(0, 8))
    monkeypatch.setattr(Toolchain, "run", lambda *command, **_: pytest.fail(f"ran {command}"))
    for columns, rows in ((1, 1), (1, 7), (18, 20)):
        mesh = TrafficMesh(columns, rows, SMALL)
        arrivals, _, _ = deliver(mesh, patterns.flood(mesh, 10, np.random.default_rng(1)))
        assert len(arrivals) > 0


def test_no_source_starves_under_a_hotspot():
    assert patterns.hotspot_shares(TrafficMesh(6, 6, SMALL), 0, 6000).min() > 0.4


def test_the_check_notices_loss_repetition_reordering_and_damage():
    packets = MESH.unicasts(0, [4] * 5)
    arrivals, _, _ = deliver(MESH, packets)
    flits = noc.link_loads(3, 3, [[0, 0]] * 5, packets["dest"])
    damaged = arrivals.copy()
    damaged["intact"][2] = False
    for wrong in (arrivals[1:], arrivals[[0, 0, 2, 3, 4]], arrivals[::-1], damaged):
        with pytest.raises(AssertionError):
            patterns.check_delivery(MESH, packets, wrong, flits)


def test_a_traffic_node_notices_damaged_data():
    with MESH.start(MESH.unicasts(0, [4] * 2)) as engine:
        engine.run(1)
        engine.set(1, "place_x", 2)  # The second packet's pattern no longer fits its source.
        engine.run_until_idle(100)
        assert MESH.arrivals(engine, MESH.unicasts(0, [4] * 2))["intact"].tolist() == [True, False]


def test_memories_are_loaded_and_read_by_rows():
    rows = np.random.default_rng(1).integers(256, size=(3, 10), dtype=np.uint8)
    with MESH.start(MESH.unicasts(0, 0)) as engine:
        engine.load(3, "log.storage", rows, row=65_533)
        assert np.array_equal(engine.read(3, "log.storage", row=65_533), rows)
        assert not engine.read(5, "log.storage").any()
        for words, call in {
            "whole rows": lambda: engine.load(3, "log.storage", rows, row=65_534),
            "of 10 bytes": lambda: engine.load(3, "log.storage", rows.ravel()[1:]),
            "has 65536": lambda: engine.read(3, "log.storage", row=-1),
            "script.storage": lambda: engine.read(3, "logs"),
            "0 to 17": lambda: engine.get(-1, "idle"),
            "cannot hold 256": lambda: engine.set(0, "x", 256),
            "is an output": lambda: engine.set(0, "idle", 0),
            "driven by the engine": lambda: engine.set(0, "east_in_flit_valid", 1),
        }.items():
            with pytest.raises(UsageError, match=words):
                call()
    with pytest.raises(UsageError, match="closed"):
        engine.run(1)


def test_a_wrong_join_is_refused():
    topology = Topology()
    a, b = (topology.add(router_design(SMALL)) for _ in range(2))
    topology.join(a, "east_out", b, "west_in")
    for words, arguments in {
        "joined already": (a, "south_out", b, "west_in"),
        "same way": (a, "south_out", b, "north_out"),
        "unknown .* link 'up'": (a, "up", b, "north_in"),
        "0 to 1": (a, "south_out", 2, "north_in"),
    }.items():
        with pytest.raises(UsageError, match=words):
            topology.join(*arguments)
    with pytest.raises(UsageError, match="threads"):
        Engine(topology, threads=0)


def test_a_run_ends_at_its_limit_and_can_go_on():
    with MESH.start(MESH.unicasts(2, 0, release=500)) as engine:
        with pytest.raises(CycleLimitError, match=r"after 100 cycles.*\[5\]"):
            engine.run_until_idle(100)
        assert engine.cycle == 100
        engine.run_until_idle(1000)
        assert engine.get(1, "received") == 1


def test_a_long_run_shows_progress_and_stops_at_ctrl_c(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with MESH.start(MESH.unicasts(0, 0), skip_idle=False) as engine:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            engine.run(10**8)
        assert 0 < engine.cycle < 10**8
    assert "cycle/s" in capsys.readouterr().err


def test_chosen_nodes_are_traced_over_a_window(tmp_path):
    packets = MESH.unicasts(0, [2] * 3, release=[10, 50, 90])
    deliver(MESH, packets, trace=Trace([2], tmp_path, start=40, stop=60))
    assert [path.name for path in tmp_path.glob("*.fst")] == ["node_2.fst"]
    waves = {v.full_name: v for v in pywellen.Waveform(str(tmp_path / "node_2.fst")).all_vars()}
    changes = list(waves["dojix_router.east_out_flit_valid"].signal)
    assert [(time // 10_000, value) for time, value in changes] == [(40, 0), (52, 1), (53, 0)]
    assert "dojix_router.east_out_flit_valid" in (tmp_path / "node_2.gtkw").read_text()


def test_tracing_again_keeps_a_save_file_that_the_user_arranged(tmp_path, capsys):
    packets = MESH.unicasts(0, 2)
    deliver(MESH, packets, trace=Trace([0, 2], tmp_path, stop=20))
    (tmp_path / "node_2.gtkw").write_text("[*] mine")
    deliver(MESH, packets, trace=Trace([0, 2], tmp_path, stop=30))
    assert (tmp_path / "node_2.gtkw").read_text() == "[*] mine"
    assert capsys.readouterr().err.count("Kept") == 1
    assert [path.name for path in tmp_path.glob(".*")] == [".dojix-checksums"]


def test_a_link_that_follows_an_input_combinationally_is_refused():
    class Through(wiring.Component):
        i: wiring.In(stream.Signature(8, always_ready=True))
        o: wiring.Out(stream.Signature(8, always_ready=True))

        def elaborate(self, platform):
            m = Module()
            m.d.sync += self.o.valid.eq(self.i.valid)
            m.d.comb += self.o.payload.eq(self.i.payload + 1)
            return m

    topology, design = Topology(), emit(Through(), "through")
    first, second, third = (topology.add(design) for _ in range(3))
    topology.join(first, "o", second, "i")
    topology.check_links()
    topology.join(second, "o", third, "i")
    with pytest.raises(UsageError, match=r"o_(?!valid)\w+ of through depends combinationally on i_"):
        Engine(topology)


def test_no_output_of_a_router_depends_combinationally_on_an_input(tmp_path):
    design = router_design(RouterConfig(data_bytes=1, header_bits=1, slots=2))
    for name, text in design.files.items():
        (tmp_path / name).write_text(text)
    script = "hierarchy -auto-top; proc; flatten; memory; techmap; splitnets -ports; opt_clean -purge"
    YOSYS.run(
        "yosys",
        "-q",
        "-p",
        f"{script}; select -assert-none i:* %co*:-$_DFF_P_ o:* %i",
        *design.files,
        cwd=tmp_path,
    )


@pytest.mark.soak
def test_ten_million_packets_cross_an_overloaded_die():
    mesh, rng, sent = TrafficMesh(18, 20), np.random.default_rng(1), 0
    while sent < 10_000_000:
        packets = patterns.flood(mesh, 7000, rng)
        deliver(mesh, packets)
        sent += len(packets)


@pytest.mark.soak
@pytest.mark.parametrize("target", [0, 189])
def test_no_source_of_a_die_starves_under_a_hotspot(target):
    assert patterns.hotspot_shares(TrafficMesh(18, 20), target, 60_000).min() > 0.4
