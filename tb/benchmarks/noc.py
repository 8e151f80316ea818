"""Latency, throughput and fairness of a mesh of routers, and the speed of the engine."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ...hw.config import NodeConfig, RouterConfig
from ...sim.synthesis.and_graph import area
from ...sim.tools.cache import say
from ...sim.traffic import TrafficMesh, router_design
from .charts.traffic import Curve, plot_latency, plot_link_use
from .workloads import traffic as patterns

MESH = TrafficMesh(8, 8)
PLAIN_MESH = replace(MESH, config=RouterConfig(read_ports=1))
NODE_MESH = replace(MESH, config=NodeConfig().router)
WARM_UP, MEASURED, TIMED = 1000, 3000, 1500
FRACTIONS_OF_CAPACITY = (0.05, 0.2, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0)
HEAT_MAP_FRACTION = 0.85


def hop_cycles() -> float:
    """The slope of latency against distance, for lone packets from a corner to every node."""
    targets = np.arange(MESH.nodes)
    packets = MESH.unicasts(0, targets, 1 + 32 * targets)
    with MESH.start(packets) as engine:
        engine.run_until_idle(10_000)
        arrivals = MESH.arrivals(engine, packets)
    distances = patterns.places(MESH, arrivals["node"]).sum(axis=1)
    return round(np.polyfit(distances, arrivals["cycle"] - packets["release"][arrivals["packet"]], 1)[0], 6)


def offer(mesh: TrafficMesh, pattern: str, load: float) -> tuple[float, float, NDArray[np.float64]]:
    """After a warm-up: the accepted rate, the mean latency from a packet's making, and each link's use."""
    packets = patterns.open_loop(mesh, pattern, load, WARM_UP + MEASURED, np.random.default_rng(1))
    with mesh.start(packets) as engine:
        engine.run(WARM_UP)
        before = mesh.counters(engine, "flits")
        engine.run(MEASURED)
        link_use = (mesh.counters(engine, "flits") - before) / MEASURED
        engine.run_until_idle(100_000)
        arrivals = mesh.arrivals(engine, packets)
        patterns.check_delivery(mesh, packets, arrivals, mesh.counters(engine, "flits"))
    released = packets["release"][arrivals["packet"]]
    accepted = np.count_nonzero((arrivals["cycle"] >= WARM_UP) & (arrivals["cycle"] < WARM_UP + MEASURED))
    latency = (arrivals["cycle"] - released)[released >= WARM_UP].mean()
    return float(accepted / MEASURED / mesh.nodes), float(latency), link_use


def curve(pattern: str) -> Curve:
    say(f"Sweeping the load of {pattern} traffic")
    zero_load_latency, capacity = patterns.bounds(MESH, pattern)
    loads = [fraction * capacity for fraction in FRACTIONS_OF_CAPACITY]
    _, latencies, link_use = zip(*(offer(MESH, pattern, load) for load in loads), strict=True)
    busy = link_use[FRACTIONS_OF_CAPACITY.index(HEAT_MAP_FRACTION)]
    return Curve(loads, list(latencies), zero_load_latency, capacity, busy)


def engine_speed() -> dict[str, float]:
    """Saturated uniform traffic. One thread and two take turns, 21 each, and the medians count."""
    say("Timing the engine")
    packets = patterns.open_loop(MESH, "uniform", 1, TIMED, np.random.default_rng(1))
    seconds: dict[int, list[float]] = {1: [], 2: []}
    for threads in (1, 2) * 21:
        with MESH.start(packets, threads=threads) as engine:
            started = time.perf_counter()
            engine.run(TIMED)
            seconds[threads].append(time.perf_counter() - started)
    return {
        "engine_router_cycles_per_second": MESH.nodes * TIMED / median(seconds[1]),
        "engine_thread_speedup": median(seconds[1]) / median(seconds[2]),
    }


def measure(folder: Path) -> dict[str, float]:
    figures = {"hop_cycles": hop_cycles(), **engine_speed()}
    for suffix, mesh in (("", MESH), ("_one_read_port", PLAIN_MESH)):
        figures[f"uniform_8x8{suffix}"] = offer(mesh, "uniform", 1)[0]
        figures[f"router_and_nodes{suffix}"] = area(router_design(mesh.config))[0]
    figures["uniform_8x8_d1_node"] = offer(NODE_MESH, "uniform", 1)[0]
    shares = patterns.hotspot_shares(MESH, 0, 20_000)
    figures |= {"hotspot_least_share": float(shares.min()), "hotspot_greatest_share": float(shares.max())}

    curves = {pattern: curve(pattern) for pattern in patterns.PATTERNS}
    for name, plot in (("noc-latency.png", plot_latency), ("noc-links.png", plot_link_use)):
        say(f"Plot: {plot(curves, folder / name)}")
    return figures
